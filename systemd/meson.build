install_data(
  'podstage-agent.service',
  'podstage-containerd.service',
  'podstage-kubelet.service',
  'podstage-link.service',
  'podstage-preload-watch.service',
  'podstage-preload.service',
  'podstage-server.service',
  'podstage-supervisor.service',
  install_dir: 'lib/systemd/system',
)
install_data('podstage.catalog', install_dir: 'lib/systemd/catalog')
install_data('modules-load.d/podstage.conf', install_dir: 'lib/modules-load.d')
install_data('sysctl.d/60-podstage.conf', install_dir: 'lib/sysctl.d')
install_data('sysctl.d/60-podstage-cis.conf')
