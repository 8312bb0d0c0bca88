/* SPDX-License-Identifier: Apache-2.0 */
/* Cuts and splits runs, on the worker that has them. */
#include "ualink/tl/run.h"

#include "ualink/tl/stream.h"

FW_VECTORIZED void
fw_run_extract(const struct fw_txn *run, unsigned int index, struct fw_txn *single)
{
	single->header = run->header;
	single->header.run_length = 0;
	fw_item_apply(&single->header, run->items[index]);
	if (run->header.halves > 0)
		fw_copy_halves(single->payload, fw_run_data(run, index), run->header.halves);
	fw_store64(single->auth_tag, fw_txn_is_sealed(run) ? fw_run_auth_tags(run)[index] : 0);
}
