#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# The Debian package of this build, unpacked, with the checkout and all other DPDK drivers hidden.
# tests/packaging/install.sh does the same with apt, on a fresh Debian.
# shellcheck source=tests/e2e/common.sh
source "$(dirname "$0")/common.sh"

command -v dpkg-shlibdeps >/dev/null || skip "this is not Debian"
package=$("$SOURCE/packaging/deb.sh" "${FLITWAY%/*}" . -Znone)
dpkg-deb --extract "$package" root
dpkg-deb --field "$package" Depends >depends
says depends librte-eal libjansson
! grep -E 'mpi|libfec' depends || fail "it depends on what few need"
usr=$PWD/root/usr
! grep -rIlF -e /usr/local -e "$SOURCE" root/usr/{lib,share/man} || fail "those name another place"

# completes WORD...: what the shell offers for the last, in ./offered.
completes() {
	COMP_WORDS=(flitway "$@") COMP_CWORD=$#
	_flitway "$FLITWAY" "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
	echo " ${COMPREPLY[*]} " >offered
}
# shellcheck source=packaging/completion.bash
source "$usr/share/bash-completion/completions/flitway"
completes ""
says offered " run " " ctl " " bench "
completes sim pod.json --cap
[[ $(<offered) == " --capture --capture-links " ]] || fail "it offers$(<offered)"
completes topo ""
says offered " clos star "
completes bench ""
says offered " forward " " all-reduce " " balance "
completes ctl --json r
says offered " routes rekey reload "
completes ctl link ""
says offered " drain restore down up "
for words in "bench --runs" "ctl link drain" nonsense; do
	# shellcheck disable=SC2086
	completes $words ""
	((${#COMPREPLY[@]} == 0)) || fail "after $words, it offers$(<offered)"
done

zcat "$usr/share/man/man1/flitway.1.gz" | sed 's/\\-/-/g; s/\\f[BR]//g' >manual
completes ""
for command in "${COMPREPLY[@]}"; do
	[[ $command != help && $command != -* ]] || continue
	completes "$command" -
	sed -n "/^\.SS $command\$/,/^\.S[SH]/p" manual | grep -A1 '^\.TP' | grep -oP '^--?[a-z][a-z-]*' >in_manual
	exits 0 "$command" --help
	grep -oP '^  \K--?[a-z][a-z-]*' out | diff - in_manual
	says offered " $(paste -sd ' ' in_manual) --help "
done

# The header, the library and the pkg-config file, of which the first two are in no usual place here.
libraries=$(dirname "$usr"/lib/*/pkgconfig)
# shellcheck disable=SC2046
cc "$usr/share/flitway/examples/hello.c" -o hello $(PKG_CONFIG_SYSROOT_DIR=$PWD/root \
	PKG_CONFIG_LIBDIR=$libraries/pkgconfig pkg-config --cflags --libs flitway)
LD_LIBRARY_PATH=$libraries ldd hello >loaded
says loaded "$libraries/libflitway.so.0"

if may_use systemd-analyze; then
	sed "s|=/usr/bin/|=$usr/bin/|" "$usr/lib/systemd/system/flitway.service" >flitway.service
	systemd-analyze verify --man=no --recursive-errors=no "$PWD/flitway.service" >verdict 2>&1 ||
		fail "$(<verdict)"
	! grep flitway verdict || fail "systemd-analyze warns of the unit"
fi

isolated=(unshare --mount --net)
((EUID == 0)) || isolated+=(--map-root-user)
"${isolated[@]}" ip link add near type veth 2>/dev/null || skip "the rest needs namespaces"
mkdir drivers
while read -r driver; do cp -P "$driver" drivers && folder=${driver%/*}; done < <(
	grep -oP 'librte-[a-z0-9-]+' depends | xargs dpkg-query --listfiles | grep '/pmds-.*/')
cp "$SOURCE/tests/e2e/installed.sh" .
# shellcheck disable=SC2016
"${isolated[@]}" bash -ec '
	mount --bind drivers "$1"
	mount -t tmpfs none "$2"
	ip link add near up type veth peer name far
	ip link set far up
	bash installed.sh "$3"' - "$folder" "$SOURCE" "$usr"
