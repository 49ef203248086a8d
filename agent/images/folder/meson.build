sources = files('archives.cpp', 'catalog.cpp', 'rke2_cache.cpp', 'scan.cpp')
