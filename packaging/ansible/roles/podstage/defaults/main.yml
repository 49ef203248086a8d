# A .deb, .rpm or .tar.gz of podstage on the control machine. Leave it empty if podstage is installed in another way.
podstage_package: ""
# server or agent
podstage_role: server
# The RKE2 release, such as v1.34.10+rke2r1. If it is empty, the node keeps the one that it has.
podstage_release: ""
# Image archives on the control machine.
podstage_archives: []
# The keys of config.yaml. They go into a drop-in, so other files stay as they are.
podstage_config: {}
# Whether to stop RKE2, and take its node over.
podstage_take_over: false
# The seconds that the start or the reload of one node may take.
podstage_timeout: 1200
