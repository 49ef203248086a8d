- name: Run podstage on each node
  environment: "{{ podstage_environment }}"
  any_errors_fatal: true
  block:
    - name: Install the package
      ansible.builtin.import_tasks: install.yml
      when: podstage_package | length > 0

    - name: Look for podstage
      ansible.builtin.shell: command -v podstage
      register: podstage_program
      check_mode: false
      changed_when: false
      failed_when: podstage_program.rc != 0 and not ansible_check_mode

    - name: Copy the image archives
      ansible.builtin.copy:
        src: "{{ item }}"
        dest: "{{ podstage_config['data-dir'] | default('/var/lib/rancher/rke2') }}/agent/images/"
        mode: "0600"
      diff: false
      loop: "{{ podstage_archives }}"

    - name: Check the configuration before any node gets it
      ansible.builtin.import_tasks: check.yml
      when: podstage_program.rc == 0

    - name: Apply it to one server after the other
      ansible.builtin.include_tasks: apply.yml
      loop: "{{ ansible_play_batch }}"
      loop_control: {loop_var: podstage_turn}
      when: podstage_role == 'server' and podstage_turn == inventory_hostname

    - name: Apply it to the workers
      ansible.builtin.include_tasks: apply.yml
      when: podstage_role == 'agent'
