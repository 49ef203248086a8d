podstage_unit: "podstage-{{ podstage_role }}"
podstage_environment: {PATH: "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
podstage_drop_ins:
  50-ansible.yaml: "{{ podstage_config }}"
  90-podstage.yaml: "{{ {'podstage-take-over': true} if podstage_take_over | bool else none }}"
  99-release.yaml: "{{ {'podstage-release': podstage_release} if podstage_release else none }}"
