# SPDX-License-Identifier: MIT
# "make gpu-kit" packs all that checks and times hod on a GPU host. See Documentation/gpu-kit.md.

KIT := $(BUILD)/gpu-kit
KIT_LIMIT := 16777216
# RPATH and not RUNPATH, as it must also serve the libraries' own needs.
KIT_LINK = $(CC) $(CFLAGS) $(LDFLAGS) -s -Wl,--disable-new-dtags,-rpath,'$$ORIGIN/../lib' \
	-Wl,--as-needed

.PHONY: gpu-kit gpu-kit-folder test-gpu-kit
gpu-kit: gpu-kit-folder
	XZ_OPT=-6T0 tar -C $(BUILD) --owner=0 --group=0 --sort=name -cJf $(KIT).tar.xz gpu-kit
	@size=$$(wc -c <$(KIT).tar.xz) && echo "$(KIT).tar.xz has $$size bytes" && \
	[ $$size -le $(KIT_LIMIT) ] || { echo "That is over the limit of $(KIT_LIMIT)." >&2; exit 1; }

gpu-kit-folder: $(BUILD)/hod $(BUILD)/hod-random $(BUILD)/libsupport.a $(BUILD)/libhod.a
	rm -rf $(KIT) && mkdir -p $(KIT)/bin $(KIT)/hod
	$(KIT_LINK) -o $(KIT)/bin/hod $(call objects,$(CLI_SOURCES)) $(BUILD)/libhod.a $(HOD_LIBS)
	$(KIT_LINK) -o $(KIT)/bin/hod-random $(call objects,$(RANDOM_SOURCES)) $(filter %.a,$^) $(HOD_LIBS)
	$(KIT_LINK) -shared -o $(KIT)/hod/libhod.so.1 -Wl,--whole-archive $(BUILD)/libhod.a \
		-Wl,--no-whole-archive $(HOD_LIBS)
	venv=$$(tools/setup/install test) && $$venv/python tools/gpu-kit/pack.py $(KIT)

# PyTorch has an environment of its own.
test-gpu-kit: gpu-kit-folder
	venv=$$(tools/setup/install test) && PYTHON=$$venv/python tools/simulate-cuda $(KIT)/run --tiny \
		--out $(BUILD)/gpu-kit-results checks jax kernels decode prefill lora
	venv=$$(tools/setup/install torch) && PYTHON=$$venv/python tools/simulate-cuda $(KIT)/run --tiny \
		--out $(BUILD)/gpu-kit-results torch
