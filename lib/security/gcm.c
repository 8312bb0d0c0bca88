/* SPDX-License-Identifier: Apache-2.0 */
/* Chooses the AES-GCM code for this CPU, and keeps a job manager for each calling thread. */
#include "security/gcm.h"

#include <pthread.h>

#include "base/fatal.h"

aes_gcm_enc_dec_t fw_gcm_encrypt, fw_gcm_decrypt;

static pthread_once_t chosen = PTHREAD_ONCE_INIT;
static bool is_supported;
static aes_gcm_pre_t expand;
static pthread_key_t own_manager; /* the direct API has no AES-256 for single blocks */
static pthread_mutex_t making = PTHREAD_MUTEX_INITIALIZER;

static void
require(bool done)
{
	if (!done)
		fw_fatal("intel-ipsec-mb failed");
}

static void
free_manager(void *manager)
{
	free_mb_mgr(manager);
}

/* NULL if there is no memory for one. */
static IMB_MGR *
this_threads_manager(void)
{
	IMB_MGR *manager = pthread_getspecific(own_manager);

	if (fw_likely(manager != NULL))
		return manager;
	/* The library keeps what it learns of the CPU in unguarded variables. */
	pthread_mutex_lock(&making);
	manager = alloc_mb_mgr(0);
	if (manager != NULL)
		init_mb_mgr_auto(manager, NULL);
	pthread_mutex_unlock(&making);
	if (manager == NULL || pthread_setspecific(own_manager, manager) == 0)
		return manager;
	free_mb_mgr(manager);
	return NULL;
}

/* Nothing may unwind out of pthread_once(), so a failure only leaves `expand` unset. */
static void
choose(void)
{
	const IMB_MGR *manager;

	is_supported = (imb_get_feature_flags() & IMB_CPUFLAGS_SSE) == IMB_CPUFLAGS_SSE;
	if (!is_supported || pthread_key_create(&own_manager, free_manager) != 0 ||
	    (manager = this_threads_manager()) == NULL)
		return;
	expand = manager->gcm256_pre;
	fw_gcm_encrypt = manager->gcm256_enc;
	fw_gcm_decrypt = manager->gcm256_dec;
}

int
fw_gcm_check(struct fw_error *error)
{
	pthread_once(&chosen, choose);
	if (!is_supported)
		return fw_fail(error, "encryption needs a CPU with AES-NI and PCLMULQDQ");
	return expand == NULL ? fw_fail(error, "there was no memory to set up intel-ipsec-mb") : 0;
}

void
fw_gcm_expand(struct gcm_key_data *expanded, const struct fw_key *key)
{
	struct fw_error error;

	require(fw_gcm_check(&error) == 0);
	expand(key->bytes, expanded);
}

void
fw_aes_blocks(const struct gcm_key_data *expanded, void *blocks, size_t count)
{
	IMB_MGR *manager = this_threads_manager();
	IMB_JOB *job;

	require(manager != NULL);
	job = IMB_GET_NEXT_JOB(manager);
	job->cipher_mode = IMB_CIPHER_ECB;
	job->cipher_direction = IMB_DIR_ENCRYPT;
	job->chain_order = IMB_ORDER_CIPHER_HASH;
	job->hash_alg = IMB_AUTH_NULL;
	job->enc_keys = expanded->expanded_keys;
	job->key_len_in_bytes = IMB_KEY_256_BYTES;
	job->src = blocks;
	job->dst = blocks;
	job->cipher_start_src_offset_in_bytes = 0;
	job->msg_len_to_cipher_in_bytes = count * FW_AES_BLOCK;
	job = IMB_SUBMIT_JOB_NOCHECK(manager);
	if (job == NULL)
		job = IMB_FLUSH_JOB(manager);
	require(job != NULL && job->status == IMB_STATUS_COMPLETED);
}
