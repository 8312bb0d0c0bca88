/* SPDX-License-Identifier: Apache-2.0 */
/* Computes KMAC256 and the key derivation with OpenSSL, on the caller's thread. */
#include "security/key.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/kdf.h>
#include <string.h>

#include "base/fatal.h"

#define COLLECTIVE_LABEL "flitway collective"

int
fw_kmac_check(struct fw_error *error)
{
	EVP_MAC *kmac = EVP_MAC_fetch(NULL, OSSL_MAC_NAME_KMAC256, NULL);
	EVP_KDF *sskdf = EVP_KDF_fetch(NULL, OSSL_KDF_NAME_SSKDF, NULL);
	const bool has_both = kmac != NULL && sskdf != NULL;

	EVP_MAC_free(kmac);
	EVP_KDF_free(sskdf);
	if (!has_both)
		return fw_fail(error, "OpenSSL, as it is configured here, lacks KMAC-256 or SSKDF");
	return 0;
}

/* Going on would mean sealing with a key that was never derived. */
static void
require(bool done)
{
	if (!done)
		fw_fatal("OpenSSL failed to compute a KMAC");
}

void
fw_kmac(const struct fw_key *key, const char *customisation, const void *data, size_t length,
	uint8_t *out, size_t out_length)
{
	const OSSL_PARAM parameters[] = {
		OSSL_PARAM_octet_string(OSSL_MAC_PARAM_CUSTOM, (char *)customisation,
					strlen(customisation)),
		OSSL_PARAM_size_t(OSSL_MAC_PARAM_SIZE, &out_length),
		OSSL_PARAM_END,
	};

	require(EVP_Q_mac(NULL, OSSL_MAC_NAME_KMAC256, NULL, NULL, parameters, key->bytes,
			  FW_KEY_SIZE, data, length, out, out_length, NULL) != NULL);
}

void
fw_kdf(struct fw_key *out, const struct fw_key *key, const void *info, size_t length)
{
	char mac[] = OSSL_MAC_NAME_KMAC256;
	const OSSL_PARAM parameters[] = {
		OSSL_PARAM_utf8_string(OSSL_KDF_PARAM_MAC, mac, sizeof(mac) - 1),
		OSSL_PARAM_octet_string(OSSL_KDF_PARAM_KEY, (void *)key->bytes, FW_KEY_SIZE),
		OSSL_PARAM_octet_string(OSSL_KDF_PARAM_INFO, (void *)info, length),
		OSSL_PARAM_END,
	};
	EVP_KDF *sskdf = EVP_KDF_fetch(NULL, OSSL_KDF_NAME_SSKDF, NULL);
	EVP_KDF_CTX *context = EVP_KDF_CTX_new(sskdf);
	/* The context copies the key before anything is written to `out`. */
	const bool done =
		context != NULL && EVP_KDF_derive(context, out->bytes, FW_KEY_SIZE, parameters) > 0;

	EVP_KDF_CTX_free(context);
	EVP_KDF_free(sskdf);
	require(done);
}

void
fw_collective_key(struct fw_key *out, const struct fw_key *vpod_key)
{
	fw_kdf(out, vpod_key, COLLECTIVE_LABEL, strlen(COLLECTIVE_LABEL));
}
