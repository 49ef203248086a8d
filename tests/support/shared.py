"""Machines that tests share, in any order.

A test's `stage` marker says at which stage of its machine's life it begins, and with `leaves` at which it ends. A
machine that is past that stage is replaced. Sorted by stage, the tests need one boot.
"""

from enum import IntEnum


class Stage(IntEnum):
    FRESH = 0  # Nothing has been changed or restarted since the boot.
    USED = 1  # Of a test without a marker.
    SHAKEN = 2  # The API has been away, so some pods have restarted.
    STOPPED = 3
    PURGED = 4


def stages_of(test):
    marker = test.get_closest_marker("stage")
    begins = marker.args[0] if marker else Stage.USED
    return begins, marker.kwargs.get("leaves", begins) if marker else begins


class SharedMachine:
    def __init__(self, make, steps):
        """`make` gives a machine that is not booted. `steps` has the function that takes it to a stage, if one must."""
        self.make, self.steps = make, steps
        self.machine, self.stage = None, -1

    def ready_for(self, test):
        begins, leaves = stages_of(test)
        if self.stage > begins:
            self.destroy()
        self.machine = self.machine or self.make()
        stages, self.stage = range(self.stage + 1, begins + 1), float("inf")  # If a step fails, it is of no more use.
        for stage in stages:
            if stage in self.steps:
                self.steps[stage](self.machine)
        self.stage = leaves
        return self.machine

    def destroy(self):
        if self.machine:
            self.machine.destroy()
        self.machine, self.stage = None, -1
