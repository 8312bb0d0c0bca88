/* SPDX-License-Identifier: Apache-2.0 */
/* Reads, writes and generates key files, on any thread but a worker. */
#include "security/key_file.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <openssl/crypto.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/system.h"
#include "security/secret.h"

#define DIGITS (2 * FW_KEY_SIZE)
#define LONGEST_FILE 1024
#define SPACE " \t\r\n"

static const char *const labels[] = {
	[FW_KEY_VPOD] = "flitway-vpod-key",
	[FW_KEY_SWITCH] = "flitway-switch-key",
};

struct content {
	char bytes[LONGEST_FILE + 2];
	size_t length;
	char text[LONGEST_FILE + 2]; /* the same in ASCII, if it is text */
};

/* The process's own group may read it, since that is how Kubernetes mounts a secret. */
static int
check_access(int file, const struct stat *status, struct fw_error *error)
{
	const unsigned int mode = status->st_mode & 07777;

	if (mode & (S_IROTH | S_IWOTH | S_IWGRP))
		return fw_fail(error, "it is %s by %s (mode %04o); run chmod 600 on it",
			       mode & S_IROTH ? "readable" : "writable",
			       mode & (S_IROTH | S_IWOTH) ? "others" : "its group", mode);
	if (!(mode & S_IRGRP))
		return 0;
	/* With an ACL, the group's bits are the limit for everybody whom the ACL names. */
	if (fgetxattr(file, "system.posix_acl_access", NULL, 0) > 0)
		return fw_fail(error, "its ACL may let others read it; run chmod 600 on it");
	if (status->st_gid != getegid() && !group_member(status->st_gid))
		return fw_fail(error,
			       "it is readable by group %u, which this process is not in "
			       "(mode %04o); run chmod 600 on it",
			       status->st_gid, mode);
	return 0;
}

/* `file` is what open() has just returned. */
static int
read_content(int file, struct content *content, struct fw_error *error)
{
	struct stat status;
	ssize_t got;

	if (file < 0 || fstat(file, &status) < 0)
		return fw_fail(error, "%s", strerror(errno));
	if (!S_ISREG(status.st_mode))
		return fw_fail(error, "it is not a regular file");
	if (check_access(file, &status, error) < 0)
		return -1;
	while ((got = read(file, content->bytes + content->length,
			   LONGEST_FILE + 1 - content->length)) > 0)
		content->length += got;
	if (got < 0)
		return fw_fail(error, "%s", strerror(errno));
	if (content->length > LONGEST_FILE)
		return fw_fail(error, "it is too long to be a key: over %d bytes", LONGEST_FILE);
	return 0;
}

static bool
starts_with(const char *bytes, const char *start)
{
	return strncmp(bytes, start, strlen(start)) == 0;
}

/* ASCII, with or without a byte order mark, in UTF-8 or UTF-16. */
static bool
read_as_text(struct content *content)
{
	const char *bytes = content->bytes;
	const bool big_endian = starts_with(bytes, "\xfe\xff");
	const bool wide = big_endian || starts_with(bytes, "\xff\xfe");
	size_t at = starts_with(bytes, "\xef\xbb\xbf") ? 3 : 2 * wide;

	for (char *to = content->text; at < content->length; at += 1 + wide) {
		const char letter = bytes[at + big_endian];

		if (wide && bytes[at + !big_endian] != 0)
			return false;
		if (!isascii(letter) || !(isprint(letter) || isspace(letter)))
			return false;
		*to++ = letter;
	}
	return true;
}

static int
parse_raw(struct fw_key *key, const struct content *content, struct fw_error *error)
{
	const char *rest = content->bytes + FW_KEY_SIZE;

	if (content->length < FW_KEY_SIZE)
		return fw_fail(error, "it is too short: %zu bytes, where a raw key has %d",
			       content->length, FW_KEY_SIZE);
	if (strspn(rest, "\r\n") != content->length - FW_KEY_SIZE)
		return fw_fail(error, "it is neither text nor a raw key: %zu bytes, not %d",
			       content->length, FW_KEY_SIZE);
	memcpy(key->bytes, content->bytes, FW_KEY_SIZE);
	return FW_KEY_UNLABELLED;
}

static int
parse_text(struct fw_key *key, const char *text, struct fw_error *error)
{
	enum fw_key_kind kind = FW_KEY_VPOD;
	size_t digits = 0;

	text += strspn(text, SPACE);
	while (kind < FW_KEY_UNLABELLED && !starts_with(text, labels[kind]))
		kind++;
	if (kind < FW_KEY_UNLABELLED)
		text += strlen(labels[kind]);
	/* Tools such as xxd break their lines. */
	for (; *(text += strspn(text, SPACE)) != '\0'; text++, digits++) {
		const int value = OPENSSL_hexchar2int(*text);

		if (value < 0)
			return fw_fail(error,
				       "it is not a key: after %zu hexadecimal digits comes "
				       "something else",
				       digits);
		if (digits < (size_t)DIGITS)
			key->bytes[digits / 2] = key->bytes[digits / 2] << 4 | value;
	}
	if (digits != (size_t)DIGITS)
		return fw_fail(error, "it is too %s: %zu hexadecimal digits, where a key has %d",
			       digits < (size_t)DIGITS ? "short" : "long", digits, DIGITS);
	return kind;
}

int
fw_key_file_read(struct fw_key *key, const char *path, enum fw_key_kind wanted,
		 struct fw_error *error)
{
	struct content *content = fw_secret_alloc(sizeof(*content));
	int file, kind;

	fw_forbid_core_dumps();
	explicit_bzero(key, sizeof(*key));
	/* Without O_NONBLOCK, a pipe in its place would make this wait for ever. */
	file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
	kind = read_content(file, content, error);
	fw_close(&file);
	if (kind == 0)
		kind = read_as_text(content) ? parse_text(key, content->text, error)
					     : parse_raw(key, content, error);
	fw_secret_free(content, sizeof(*content));
	if (kind == FW_KEY_SWITCH && wanted == FW_KEY_VPOD)
		kind = fw_fail(error, "it holds a switch's key, where the vpod's own is needed");
	if (kind == FW_KEY_VPOD && wanted == FW_KEY_SWITCH)
		kind = fw_fail(error, "it holds the vpod's own key, which no switch should have; "
				      "make the switch's with flitway keygen --for-switch");
	if (kind >= 0)
		return kind;
	explicit_bzero(key, sizeof(*key));
	return fw_fail_within(error, "key file %s", path);
}

static bool
write_line(int file, const struct fw_key *key, enum fw_key_kind kind)
{
	char line[2 * DIGITS], *end = stpcpy(line, labels[kind]);
	bool written;

	*end++ = ' ';
	for (size_t i = 0; i < (size_t)DIGITS; i++)
		*end++ = "0123456789abcdef"[key->bytes[i / 2] >> (i % 2 == 0 ? 4 : 0) & 15];
	*end++ = '\n';
	errno = ENOSPC; /* the cause of a short write */
	written = write(file, line, end - line) == end - line;
	explicit_bzero(line, sizeof(line));
	return written;
}

int
fw_key_file_write(const struct fw_key *key, const char *path, enum fw_key_kind kind,
		  struct fw_error *error)
{
	const int file = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	int result = 0;

	if (file < 0 && errno == EEXIST)
		return fw_fail(error, "%s exists, and a key is never overwritten", path);
	if (file < 0)
		return fw_fail(error, "cannot make %s: %s", path, strerror(errno));
	if (fchmod(file, 0600) < 0 || !write_line(file, key, kind) || fsync(file) < 0) {
		result = fw_fail(error, "cannot write %s: %s", path, strerror(errno));
		unlink(path);
	}
	close(file);
	return result;
}

int
fw_key_generate(struct fw_key *key, struct fw_error *error)
{
	fw_forbid_core_dumps();
	if (getentropy(key->bytes, FW_KEY_SIZE) < 0)
		return fw_fail(error, "the kernel gives no random bytes: %s", strerror(errno));
	return 0;
}
