//! A makefile that works whatever the project's own does with `CC` and `CFLAGS`.
//!
//! No variable is sure to come last on a command line, or to be used at all. So unless a build has
//! shown that a [plain](super::plain) makefile will do, this one puts the [wrapper](super::wrapper)
//! on `PATH` under the compiler's names.

use super::{Answer, Format, header, wrapper};

pub(super) const FILE_NAME: &str = "flagtune.mk";

/// The names that make looks for.
pub(super) const MAKEFILES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];

const HOW_IT_WORKS: &str = "
It wraps the compiler, in the folder .flagtune-bin, so the flags win even if CFLAGS is ignored.";

const WRITE_WRAPPER: &str = "\
$(file >$(FLAGTUNE_BIN)/flagtune-cc,$(value flagtune_wrapper))
$(shell chmod +x $(flagtune_bin)/flagtune-cc)";

const LINK_WRAPPER: &str = "$(shell ln -sf ../flagtune-cc $(flagtune_bin))";

const SETUP: &str = r"ifndef FLAGTUNE_BIN
export FLAGTUNE_BIN := $(dir $(lastword $(MAKEFILE_LIST))).flagtune-bin
flagtune_bin := '$(subst ','\'',$(FLAGTUNE_BIN))'
$(shell mkdir -p $(flagtune_bin))
@INSTALL@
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
    let (first_step, path) = (answer.first_step(FILE_NAME), answer.path_of(FILE_NAME));
    let usage = format!(
        "{first_step} from clean, with GNU make 4 or later:
    make -f Makefile -f {path}     or end the Makefile with: include {path}
    MAKEFILES=../{path} make -C src      where the Makefile is in another folder"
    );
    if let Some(plain) = answer.plain_in(Format::Make) {
        return format!("{}\n{}", header(&usage, "", answer), plain.body(answer));
    }
    let header = header(&(usage + HOW_IT_WORKS), "FLAGTUNE_TRAIN=1", answer);
    match answer.folder {
        Some(_) => format!("{header}\n{}", SETUP.replace("@INSTALL@", LINK_WRAPPER)),
        None => format!(
            "{header}\ndefine flagtune_wrapper\n#!/bin/sh\n{}endef\n\n{}",
            wrapper::body(answer),
            SETUP.replace("@INSTALL@", WRITE_WRAPPER)
        ),
    }
}
