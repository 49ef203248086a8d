# ../make-packages gives the files, with their libraries, in `tree`.
%global debug_package %{nil}
%global __os_install_post %{nil}
%global _build_id_links none
%global _binary_payload w6.gzdio

Name: podstage
Version: %{podstage_version}
Release: 1
Summary: Static pods and images for RKE2 nodes
License: Apache-2.0, and the licences in /usr/share/doc/podstage/BUNDLED
AutoReqProv: no
Requires: systemd, /usr/bin/pgrep
Recommends: iptables, (rke2-selinux if selinux-policy-targeted)

%description
podstage reads RKE2's configuration, unpacks its runtime, imports its images
and runs the control plane as static pods. It shows a change before making it,
and undoes one that breaks the control plane.

%install
mkdir -p %{buildroot}
cp -a %{tree} %{buildroot}/usr

%posttrans
/usr/share/podstage/after-upgrade

%preun
[ "$1" != 0 ] || /usr/share/podstage/before-removal

%files
/usr/bin/*
/usr/lib/modules-load.d/*
/usr/lib/podstage
/usr/lib/sysctl.d/*
/usr/lib/systemd/catalog/*
/usr/lib/systemd/system/*
/usr/share/bash-completion/completions/*
/usr/share/doc/podstage
/usr/share/man/man*/*
/usr/share/podstage
/usr/share/zsh/site-functions/*
