sources = files('changes.cpp', 'controller.cpp', 'job.cpp', 'reconciler.cpp', 'releases.cpp', 'standing.cpp')
