#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# deb.sh BUILD FOLDER [DPKG-DEB OPTION...]: packs a finished build, and prints the package's path.
set -euo pipefail
umask 022

# DPDK loads these at run time, so no tool sees that they are needed.
NEEDED_DRIVERS=(bus-pci bus-vdev mempool-ring net-af-packet net-memif)
OPTIONAL_DRIVERS=(net-af-xdp net-pcap net-tap)

FILES=$(dirname "$(realpath "${BASH_SOURCE[0]}")")/debian
build=$(realpath "$1") folder=$(realpath "$2")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
# dpkg's tools expect the layout of a source package.
root=$work/debian/flitway
libraries=$root/usr/lib/$(dpkg-architecture -qDEB_HOST_MULTIARCH)
maintainer="${DEBFULLNAME:-flitway local build} <${DEBEMAIL:-nobody@flitway.invalid}>"
architecture=$(dpkg --print-architecture)
version=$("$build/flitway" --version | cut -d ' ' -f 2)
cd "$work"

# Whatever prefix the build has becomes /usr.
stage() {
	local prefix
	meson install -C "$build" --no-rebuild --quiet --strip --destdir "$work/installed" >&2
	prefix=$(cd installed && find . -path '*/bin/flitway')
	prefix=${prefix#.} prefix=${prefix%/bin/flitway}
	mkdir -p "$root/DEBIAN"
	mv "installed$prefix" "$root/usr"
	prefix=$prefix perl -pi -e 's{\Q$ENV{prefix}\E/(?=bin|include|lib|share)}{/usr/}g' \
		"$libraries/pkgconfig/flitway.pc" "$root/usr/lib/systemd/system/flitway.service" \
		"$root/usr/share/man/man1/flitway.1"
	strip --remove-section=.comment "$root/usr/bin/flitway" "$libraries"/*.so
	[[ ! -e $libraries/flitway-bench-mpi ]] || strip --remove-section=.comment "$libraries/flitway-bench-mpi"
	chmod 644 "$libraries"/*.so
	gzip -9n "$root/usr/share/man/man1/flitway.1"
}

add_debian_files() {
	local doc=$root/usr/share/doc/flitway
	install -Dm644 "$FILES/pod.json" "$root/etc/flitway/pod.json"
	install -Dm644 "$FILES/default" "$root/etc/default/flitway"
	install -Dm644 "$FILES/lintian-overrides" "$root/usr/share/lintian/overrides/flitway"
	install -m644 "$FILES/copyright" "$doc"
	install "$FILES"/{postinst,prerm,postrm} "$root/DEBIAN"
	printf 'flitway (%s) unstable; urgency=medium\n\n  * Built from source.\n\n -- %s  %s\n' \
		"$version" "$maintainer" "$(date -R -d "@${SOURCE_DATE_EPOCH:-$EPOCHSECONDS}")" |
		gzip -9n >"$doc/changelog.gz"
	echo 'activate-noawait ldconfig' >"$root/DEBIAN/triggers"
	echo "libflitway 0 flitway (>= $version)" >"$root/DEBIAN/shlibs"
	(cd "$root" && find etc -type f -printf '/%p\n' | sort >DEBIAN/conffiles)
	(cd "$root" && find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums)
}

# drivers NAME...: their packages, for the DPDK that the program is linked with.
drivers() {
	local name abi
	abi=$(objdump -p "$root/usr/bin/flitway" | grep -oP 'NEEDED +librte_eal\.so\.\K\d+')
	for name; do printf ', librte-%s%s' "$name" "$abi"; done
}

write_control() {
	local files=(-dDepends "$root/usr/bin/flitway" "$libraries/libflitway.so") depends suggests control
	# Only those who use the preload need Open MPI.
	[[ ! -e $libraries/libflitway-mpi.so ]] || files+=(-dSuggests "$libraries"/{libflitway-mpi.so,flitway-bench-mpi})
	printf 'Source: flitway\n\nPackage: flitway\nArchitecture: any\n' >debian/control
	dpkg-shlibdeps --warnings=0 -xflitway "${files[@]}"
	depends=$(sed -n 's/^shlibs:Depends=//p' debian/substvars)$(drivers "${NEEDED_DRIVERS[@]}")
	suggests=libfec0$(drivers "${OPTIONAL_DRIVERS[@]}")$(sed -n 's/^shlibs:Suggests=/, /p' debian/substvars)
	control=$(<"$FILES/control.in")
	control=${control/@version@/$version}
	control=${control/@architecture@/$architecture}
	control=${control/@maintainer@/"$maintainer"}
	control=${control/@size@/$(du -sk --apparent-size "$root" | cut -f 1)}
	control=${control/@depends@/$depends}
	echo "${control/@suggests@/$suggests}" >"$root/DEBIAN/control"
}

stage
add_debian_files
write_control
package=$folder/flitway_${version}_$architecture.deb
dpkg-deb --root-owner-group "${@:3}" --build "$root" "$package" >/dev/null
echo "$package"
