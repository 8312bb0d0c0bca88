/* SPDX-License-Identifier: Apache-2.0 */
/*
 * Turns transactions into a capture of one faultless link, from its bring-up on. An accelerator's
 * end sends the requests and a switch's end the responses, with the credits and acknowledgements
 * that they need. The same transactions and times give the same bytes. One thread at a time may use
 * it.
 */
#pragma once

#include "files/capture_writer.h"
#include "ualink/tl/txn.h"

struct fw_encoder;

/* `writer` must outlive it. The link comes up at the time of the first transaction. */
struct fw_encoder *fw_encoder_create(struct fw_capture_writer *writer, uint32_t mtu);

/* Makes the link a secure one, where each transaction has its `auth_tag`. Call it first. */
void fw_encoder_make_secure(struct fw_encoder *encoder);

/* Copies a transaction that breaks no rule. Those of one kind and time share frames. */
void fw_encoder_add(struct fw_encoder *encoder, const struct fw_txn *txn, fw_time since_1970);

/* Writes what is left, and frees the encoder. */
void fw_encoder_finish(struct fw_encoder *encoder);
