sources = files('control.cpp', 'job_queue.cpp', 'service.cpp', 'watches.cpp')
