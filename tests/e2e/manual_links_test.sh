#!/bin/bash
# SPDX-License-Identifier: Apache-2.0
# Every relative link in the Markdown leads to a file, and to a heading in it if it names one.
# shellcheck source=tests/e2e/common.sh
source "$(dirname "$0")/common.sh"

# prose PAGE: the page with its code blocks blanked.
prose() { awk '/^ *```/ { in_code = !in_code; $0 = "" } { print in_code ? "" : $0 }' "$1"; }

# anchors PAGE: the anchor of each heading, as GitHub makes it.
anchors() {
	prose "$1" | LC_ALL=C awk 'sub(/^#+ /, "") {
		$0 = tolower($0)
		gsub(/[^a-z0-9_ -]/, "")
		gsub(/ /, "-")
		print seen[$0]++ ? $0 "-" seen[$0] - 1 : $0
	}'
}

# broken_links PAGE: prints each link that leads nowhere.
broken_links() {
	local line link file
	while IFS=: read -r line link; do
		[[ $link != *://* && $link != mailto:* ]] || continue
		file=$(dirname "$1")/${link%%#*}
		[[ $link != \#* ]] || file=$1
		if [[ ! -e $file ]]; then
			echo "$1:$line: $link: there is no such file"
		elif [[ $link == *\#* ]] && ! grep -qxF -- "${link#*#}" <<<"$(anchors "$file")"; then
			echo "$1:$line: $link: there is no such heading"
		fi
	done < <(prose "$1" | grep -noP '\]\(\K[^) ]+' || true)
}

# The check can fail.
cat >sample.md <<'END'
# A `heading`, twice
# A heading twice
[good](#a-heading-twice) [good](sample.md#a-heading-twice-1) [good](https://example.com/#x)
[bad](#a-heading) [bad](absent.md)
END
diff <(broken_links sample.md) - <<'END'
sample.md:4: #a-heading: there is no such heading
sample.md:4: absent.md: there is no such file
END

shopt -s globstar
for page in "$SOURCE"/*.md "$SOURCE"/{docs,tests}/**/*.md; do
	[[ ! -e $page ]] || broken_links "$page"
done >broken
[[ ! -s broken ]] || fail "$(<broken)"
