# On a copy of the node's files, so that this works in check mode too.
- name: Plan the change
  ansible.builtin.shell:
    cmd: |
      set -eu
      copy=$(mktemp -d)
      trap 'rm -r "$copy"' EXIT
      mkdir "$copy/config.yaml.d"
      for file in /etc/rancher/rke2/config.yaml*; do [ ! -e "$file" ] || cp -rL "$file" "$copy/"; done
      for name in 50-ansible.yaml 90-podstage.yaml 99-release.yaml; do
        read -r text
        [ "$text" = - ] || echo "$text" | base64 -d >"$copy/config.yaml.d/$name"
      done
      status=0
      podstage plan --exit-code --role {{ podstage_role | quote }} --config "$copy/config.yaml" >"$copy/plan" 2>&1 || status=$?
      sed "s,$copy,/etc/rancher/rke2,g" "$copy/plan"
      exit $status
    stdin: |
      {% for name, keys in podstage_drop_ins | dictsort %}
      {{ keys | to_nice_yaml | b64encode if keys is mapping else '-' }}
      {% endfor %}
  register: podstage_plan
  check_mode: false
  changed_when: false
  failed_when: false
  no_log: true # Its input has the token. Its output has no secret.

- name: Show the plan
  ansible.builtin.debug:
    msg: "{{ podstage_plan.stdout_lines }}"
  changed_when: ansible_check_mode and podstage_plan.rc == 3
  failed_when: podstage_plan.rc not in [0, 3]
  when: podstage_plan.rc not in [0, 3] or (podstage_plan.rc == 3 and (ansible_check_mode or ansible_diff_mode))
