/* SPDX-License-Identifier: Apache-2.0 */
/* Loads libfec for tests and benchmarks, on the caller's thread. */
#include "libfec.h"

#include <dlfcn.h>

#include "fec/field.h"

#define LIBRARY "libfec.so.0"

typedef void *code_maker(int symbol_bits, int polynomial, int first_root, int root_step, int roots,
			 int padding);

int
fw_libfec_open(struct fw_libfec *libfec, struct fw_error *error)
{
	void *library = dlopen(LIBRARY, RTLD_NOW);
	code_maker *make_code;

	if (library == NULL)
		return fw_fail(error, "cannot load libfec (Debian's libfec0): %s", dlerror());
	make_code = dlsym(library, "init_rs_int");
	*libfec = (struct fw_libfec){
		.library = library,
		.encode = dlsym(library, "encode_rs_int"),
		.decode = dlsym(library, "decode_rs_int"),
		.free_code = dlsym(library, "free_rs_int"),
	};
	if (make_code != NULL && libfec->encode != NULL && libfec->decode != NULL &&
	    libfec->free_code != NULL)
		libfec->code = make_code(FW_FEC_SYMBOL_BITS, FW_GALOIS_POLYNOMIAL, 0, 1,
					 FW_FEC_PARITY_SYMBOLS, FW_GALOIS_ORDER - FW_FEC_SYMBOLS);
	if (libfec->code != NULL)
		return 0;
	dlclose(library);
	return fw_fail(error, "%s cannot make the code RS(544,514)", LIBRARY);
}

void
fw_libfec_close(struct fw_libfec *libfec)
{
	libfec->free_code(libfec->code);
	dlclose(libfec->library);
}

void
fw_libfec_unpack(const uint8_t *word, unsigned int symbols[FW_FEC_SYMBOLS])
{
	for (unsigned int index = 0; index < FW_FEC_SYMBOLS; index++)
		symbols[index] = fw_fec_symbol(word, index);
}
