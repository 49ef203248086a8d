- name: Make the folder of the drop-ins
  ansible.builtin.file:
    path: /etc/rancher/rke2/config.yaml.d
    state: directory

- name: Write the settings
  ansible.builtin.copy:
    content: "{{ podstage_drop_ins[item] | to_nice_yaml }}"
    dest: "/etc/rancher/rke2/config.yaml.d/{{ item }}"
    mode: "0600"
  diff: false # The plan shows the change, without the secrets.
  loop: "{{ podstage_drop_ins | list }}"
  when: podstage_drop_ins[item] is mapping

- name: Start or reload podstage, and wait until the node is healthy
  ansible.builtin.shell: |
    set -eu
    unit={{ podstage_unit | quote }} rke2=rke2-{{ podstage_role | quote }} limit={{ podstage_timeout | int }}
    if systemctl --quiet is-active "$unit" && systemctl --quiet is-enabled "$unit"; then
      exec timeout $limit podstage reload --json
    fi
    if {{ podstage_take_over | bool | lower }} && systemctl cat "$rke2" >/dev/null 2>&1; then systemctl disable --now "$rke2"; fi
    timeout $limit systemctl enable --now "$unit" || { podstage status >&2; exit 1; }
    echo '{"changed": true}'
  register: podstage_result
  changed_when: podstage_result.rc != 0 or (podstage_result.stdout | from_json).changed
  when: not ansible_check_mode
