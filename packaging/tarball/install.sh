#!/bin/sh
# Installs or upgrades podstage in /usr/local, with its units in /etc; or removes it. Starts nothing, stops no pod and
# keeps all data.
set -eu
umask 022

root=${DESTDIR:-}
prefix=$root/usr/local
cd "$(dirname "$0")"
files() { find bin etc lib share -type f; }
place_of() { case $1 in etc/*) echo "$root/$1" ;; *) echo "$prefix/$1" ;; esac }
is_operators() { case $1 in etc/*) [ -h "$root/$1" ] || { [ -e "$root/$1" ] && ! grep -q '^# From the tarball of podstage' "$root/$1"; } ;; *) false ;; esac }

case $* in
  "")
    bin/podstage --version
    files | while read -r file; do
      place=$(place_of "$file")
      if is_operators "$file"; then echo "Keeping your $place." && continue; fi
      mkdir -p "${place%/*}"
      # Renamed into place, as a running service has the old file mapped.
      cp "$file" "$place.new"
      mv -f "$place.new" "$place"
      # Version 0.1 had them there.
      case $file in etc/*) rm -f "$prefix/lib/${file#etc/}" ;; esac
    done
    for link in "$root"/etc/systemd/system/*.wants/podstage-*.service; do
      if [ -h "$link" ]; then ln -sf "/etc/systemd/system/${link##*/}" "$link"; fi
    done
    [ "$root" ] || "$prefix/share/podstage/after-upgrade"
    echo "Installed in $prefix."
    ;;
  --uninstall)
    [ "$root" ] || share/podstage/before-removal
    files | while read -r file; do is_operators "$file" || rm -f "$(place_of "$file")"; done
    rm -rf "$prefix/lib/podstage" "$prefix/share/podstage" "$prefix/share/doc/podstage"
    if [ -z "$root" ] && [ -d /run/systemd/system ]; then systemctl daemon-reload; fi
    echo "Removed from $prefix."
    ;;
  *)
    echo "usage: [DESTDIR=ROOT] install.sh [--uninstall]" >&2
    exit 2
    ;;
esac
