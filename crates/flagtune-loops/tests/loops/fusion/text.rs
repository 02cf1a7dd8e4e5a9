//! A patch keeps the file's manner and its bytes, and the usual tools apply it.

use std::fs;
use std::process::Command;

use flagtune_loops::{Unit, unified_diff};
use flagtune_testkit::{folder, installed};

use crate::support::{Case, USUAL};

const BEFORE: &str = "\u{feff}/* größe → 大小 */
double a[9], b[9];
void f(void)
{
	// Fill.
	for (int i = 0; i < 9; i++)
	{
		a[i]  =  i;	// π
	}

	/* Then
	 * square. */
	for (int é = 0; é < 9; é++ /* all */) // of them
		b[é] = a[é] * a[é]; // “so”
}";

const AFTER: &str = "\u{feff}/* größe → 大小 */
double a[9], b[9];
void f(void)
{
	// Fill.
	for (int i = 0; i < 9; i++)
	{
		a[i]  =  i;	// π
		/* Then
		 * square. */
		/* all */
		int é = i;
		// of them
		b[é] = a[é] * a[é]; // “so”
	}
}";

#[test]
fn comments_tabs_braces_line_endings_and_letters_are_kept() {
    for ending in ["\n", "\r\n"] {
        let Some(case) = Case::new("kept.c", BEFORE.replace('\n', ending), USUAL) else { return };
        assert_eq!(case.patched_text(), AFTER.replace('\n', ending));
    }
}

#[test]
fn bytes_that_are_not_utf8_are_left_alone() {
    let text = |inside: &[u8]| {
        let loops = b"for (int i = 0; i < 9; i++) a[i] += 1; }";
        [
            b"// caf\xe9\nint a[9];\nvoid f(void) { for (int i = 0; i < 9; i++) a[i] = 1;\n",
            inside,
            loops,
        ]
        .concat()
    };
    let Some(case) = Case::new("latin.c", text(b""), USUAL) else { return };
    case.fusion_in("f");
    assert!(case.patched().starts_with(b"// caf\xe9\n"));
    Case::new("latin.c", text(b"/* \xe9 */"), USUAL).unwrap().refuses("f", "not UTF-8");
}

#[test]
fn patch_and_git_take_the_diff_whatever_the_name_and_the_line_endings() {
    if !installed(&["patch", "git"]) {
        return;
    }
    for (name, ending) in [("src/a.c", "\n"), ("my src/größe.c", "\r\n"), ("it's \"a\\b\".c", "\n")]
    {
        let [before, after] = [BEFORE, AFTER].map(|text| text.replace('\n', ending));
        for tool in ["patch -p1 <", "git apply"] {
            let folder = folder(&[(name, &before)]);
            let diff = unified_diff(name, before.as_bytes(), after.as_bytes(), 3);
            fs::write(folder.path().join("diff"), diff).unwrap();
            let ran = Command::new("sh")
                .args(["-c", &format!("{tool} diff")])
                .current_dir(&folder)
                .output();
            assert!(ran.as_ref().unwrap().status.success(), "{tool} {name}: {ran:?}");
            assert_eq!(fs::read_to_string(folder.path().join(name)).unwrap(), after);
        }
    }
}

#[test]
fn a_syntax_tree_that_is_cut_off_is_an_error() {
    assert!(Unit::read(&b"{\n  \"id\": \"0x1\",\n"[..], "a.c", Vec::new(), |_| None).is_err());
}
