//! Calls on AArch64.

use super::{Arguments, Decoder, Target, Text};

pub(super) const DECODER: Decoder = Decoder { branches, slot_of_stub };

fn words(bytes: &[u8], address: u64) -> impl Iterator<Item = (u64, u32)> {
    let words = bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word));
    (address..).step_by(4).zip(words)
}

/// The `width` bits from bit `start` up.
fn field(word: u32, start: u32, width: u32) -> u64 {
    u64::from(word >> start & ((1 << width) - 1))
}

fn signed(value: u64, width: u32) -> i64 {
    (value << (64 - width)).cast_signed() >> (64 - width)
}

fn branches(text: &Text, report: &mut dyn FnMut(u64, Target, Arguments)) {
    let mut arguments = Arguments::default();
    for (address, word) in words(text.bytes, text.address) {
        // B and BL.
        if word & 0x7c00_0000 == 0x1400_0000 {
            let target = address.wrapping_add_signed(4 * signed(field(word, 0, 26), 26));
            report(address, Target::Address(target), std::mem::take(&mut arguments));
        } else if let Some(argument) = arguments.get_mut(field(word, 0, 5) as usize) {
            // Nearly every instruction that writes a register names it in these bits.
            let constant = field(word, 5, 16) << (16 * field(word, 21, 2));
            *argument = match word & 0x7f80_0000 {
                0x5280_0000 => Some(constant),  // MOVZ
                0x1280_0000 => Some(!constant), // MOVN
                _ => None,
            };
        }
    }
}

/// A stub finds its slot's page with ADRP, and loads from it with the LDR that follows.
fn slot_of_stub(stub: &[u8], address: u64) -> Option<u64> {
    let mut words = words(stub, address).take(3);
    let (address, page) = words.find(|(_, word)| word & 0x9f00_0000 == 0x9000_0000)?;
    let (_, load) = words.next().filter(|(_, word)| word & 0xffc0_0000 == 0xf940_0000)?;
    let pages = signed(field(page, 5, 19) << 2 | field(page, 29, 2), 21);
    Some((address & !0xfff).wrapping_add_signed(pages << 12).wrapping_add(8 * field(load, 10, 12)))
}
