#!/bin/sh
# Installs or upgrades podstage in /usr/local, or removes it. Starts nothing, stops no pod and keeps all data.
set -eu
umask 022

target=${DESTDIR:-}/usr/local
cd "$(dirname "$0")"
files() { find bin lib share -type f; }
under_systemd() { [ -z "${DESTDIR:-}" ] && [ -d /run/systemd/system ]; }

case $* in
  "")
    bin/podstage --version
    files | while read -r file; do
      mkdir -p "$target/${file%/*}"
      # Renamed into place, as a running service has the old file mapped.
      cp "$file" "$target/$file.new"
      mv -f "$target/$file.new" "$target/$file"
    done
    if under_systemd; then "$target/share/podstage/after-upgrade"; fi
    echo "Installed in $target."
    ;;
  --uninstall)
    if under_systemd; then
      systemctl disable --now podstage-server podstage-agent podstage-preload podstage-preload-watch
    fi
    files | while read -r file; do rm -f "$target/$file"; done
    rm -rf "$target/lib/podstage" "$target/share/podstage" "$target/share/doc/podstage"
    if under_systemd; then systemctl daemon-reload; fi
    echo "Removed from $target."
    ;;
  *)
    echo "usage: [DESTDIR=ROOT] install.sh [--uninstall]" >&2
    exit 2
    ;;
esac
