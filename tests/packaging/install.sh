#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# Builds the last commit from a clone, and installs it twice on a fresh, minimal Debian in a folder:
# as a package with apt, and with `meson install`. It needs root and Debian's mirror.
# shellcheck source=tests/e2e/common.sh
source "$(dirname "$0")/../e2e/common.sh"

((EUID == 0)) || fail "debootstrap and chroot need root"

# inside COMMAND...: what it mounts ends with it.
inside() {
	# shellcheck disable=SC2016
	unshare --mount --pid --fork bash -ec '
		mount -t proc proc root/proc
		mount -t sysfs -o ro sysfs root/sys
		exec chroot root env -i -C /tmp PATH=/usr/sbin:/usr/bin DEBIAN_FRONTEND=noninteractive "$@"' - "$@"
}

# uses PREFIX
uses() {
	inside unshare --net bash -ec "
		ip link add near up type veth peer name far
		ip link set far up
		bash installed.sh $1"
	echo "It runs from $1."
}

git clone --quiet "file://$SOURCE" clone
clone/dev deb
mv clone/build-deb/flitway_*.deb flitway.deb
meson install -C clone/build-deb --no-rebuild --quiet --destdir "$PWD/installed"
rm -rf clone
lintian --fail-on error,warning flitway.deb

# shellcheck source=/dev/null
debootstrap --variant=minbase --include=iproute2 "$(source /etc/os-release && echo "$VERSION_CODENAME")" \
	root >debootstrap.log || fail "$(tail debootstrap.log)"
printf '#!/bin/sh\nexit 101\n' | install /dev/stdin root/usr/sbin/policy-rc.d
cp flitway.deb "$SOURCE/tests/e2e/installed.sh" root/tmp
inside apt-get -qq update
inside apt-get -qq install --no-install-recommends ./flitway.deb >apt.log 2>&1 || fail "$(tail apt.log)"
uses /usr
inside id flitway
inside flitway check /etc/flitway/pod.json >/dev/null

inside apt-get -qq install --no-install-recommends systemd >apt.log 2>&1 || fail "$(tail apt.log)"
inside systemd-analyze verify --man=no flitway.service
[[ $(inside systemctl is-enabled flitway || true) == disabled ]] || fail "the service is enabled"

inside dpkg --purge flitway >/dev/null
[[ -z $(find root/{etc,usr} -name '*flitway*') ]] || fail "files are left after a purge"
cp -r installed/. root
uses /usr/local
inside systemd-analyze verify --man=no flitway.service
