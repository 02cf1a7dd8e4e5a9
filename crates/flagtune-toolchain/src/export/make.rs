//! A makefile that works whatever the project's own does with `CC` and `CFLAGS`.
//!
//! No variable is sure to come last on a command line, or to be used at all. So the makefile
//! carries the [wrapper](super::wrapper), and puts it on `PATH` under the compiler's names.

use super::{Answer, header, wrapper};

pub(super) const FILE_NAME: &str = "flagtune.mk";

/// The names that make looks for.
pub(super) const MAKEFILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];

const USAGE: &str = "\
Save this as flagtune.mk in the project's top folder. Then, from clean, with GNU make 4 or later:
    make -f Makefile -f flagtune.mk     or end the Makefile with: include flagtune.mk
    MAKEFILES=../flagtune.mk make -C src      where the Makefile is in another folder
It wraps the compiler, in the folder .flagtune-bin, so the flags win even if CFLAGS is ignored.";

const SETUP: &str = r"ifndef FLAGTUNE_BIN
export FLAGTUNE_BIN := $(dir $(lastword $(MAKEFILE_LIST))).flagtune-bin
flagtune_bin := '$(subst ','\'',$(FLAGTUNE_BIN))'
$(shell mkdir -p $(flagtune_bin))
$(file >$(FLAGTUNE_BIN)/flagtune-cc,$(value flagtune_wrapper))
$(shell chmod +x $(flagtune_bin)/flagtune-cc)
export PATH := $(shell $(flagtune_bin)/flagtune-cc printenv PATH)
# Makes that this one starts read it too. The list is split at spaces.
ifeq ($(words $(CURDIR) $(filter-out %flagtune.mk,$(MAKEFILES))),1)
export MAKEFILES := $(subst $$,$$$$,$(abspath $(lastword $(MAKEFILE_LIST))))
endif
endif

# A compiler that is named by its full path is not looked for on PATH.
$(foreach name,CC CXX FC,$(if $(filter /%,$(firstword $($(name)))),\
    $(eval override $(name) := flagtune-cc $$($(name)))))
";

pub(super) fn render(answer: &Answer) -> String {
    format!(
        "{}\ndefine flagtune_wrapper\n#!/bin/sh\n{}endef\n\n{SETUP}",
        header(USAGE, "FLAGTUNE_TRAIN=1", answer),
        wrapper::body(answer)
    )
}
