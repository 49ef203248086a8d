- name: Copy the package
  ansible.builtin.copy:
    src: "{{ podstage_package }}"
    dest: /var/cache/podstage/
    mode: "0644"
  diff: false

- name: Install the package
  vars:
    file: "{{ podstage_package | basename }}"
  ansible.builtin.shell:
    cmd: |
      set -eu
      cd /var/cache/podstage
      file={{ file | quote }}
      case $file in
        *.deb) apt-get install --yes "./$file" ;;
        *.rpm) if command -v dnf; then dnf install -y "./$file"; else zypper -n install --allow-unsigned-rpm "./$file"; fi ;;
        *) rm -rf unpacked && mkdir unpacked && tar -xf "$file" -C unpacked --strip-components=1 && sh unpacked/install.sh ;;
      esac
      find . -mindepth 1 -maxdepth 1 ! -name "$file" -exec rm -r {} +
      touch "$file.installed"
    creates: "/var/cache/podstage/{{ file }}.installed"
