//! Where the members of structures and classes lie, from an object's debug information.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use addr2line::gimli::{
    self, AttributeValue, Dwarf, EndianSlice, NativeEndian, Reader, Relocate, RelocateReader,
    SectionId, UnitRef,
};
use object::{Object, ObjectSection, RelocationMap};

use super::elf::{Malformed, with_elf};

/// The structures, unions and classes that one object uses, by their qualified names.
pub struct Records(BTreeMap<String, Record>);

#[derive(Clone)]
struct Record {
    size: u64,
    /// The offset of each named member. Compilers describe bit fields differently, so those are left out.
    members: BTreeMap<String, u64>,
}

/// An object's debug information refers to its own strings through relocations.
#[derive(Debug)]
struct Relocations(RelocationMap);

impl Relocate for &Relocations {
    fn relocate_address(&self, offset: usize, value: u64) -> gimli::Result<u64> {
        Ok(self.0.relocate(offset as u64, value))
    }

    fn relocate_offset(&self, offset: usize, value: usize) -> gimli::Result<usize> {
        Ok(self.0.relocate(offset as u64, value as u64) as usize)
    }
}

impl Records {
    /// Reads an object that was compiled with `-g`.
    ///
    /// # Errors
    ///
    /// `InvalidData` if it is not an ELF file, or its debug information is damaged or compressed.
    pub fn read(object: &Path) -> io::Result<Self> {
        with_elf(object, |file| {
            let sections = gimli::DwarfSections::load(|id: SectionId| {
                Ok::<_, Malformed>(match file.section_by_name(id.name()) {
                    Some(section) => (section.data()?, Relocations(section.relocation_map()?)),
                    None => (&[][..], Relocations(RelocationMap::default())),
                })
            })?;
            let dwarf: Dwarf<_> = sections.borrow(|(bytes, relocations)| {
                RelocateReader::new(EndianSlice::new(bytes, NativeEndian), relocations)
            });
            let (mut records, mut headers) = (BTreeMap::new(), dwarf.units());
            while let Some(header) = headers.next()? {
                records.extend(records_in(dwarf.unit(header)?.unit_ref(&dwarf))?);
            }
            Ok(Self(records))
        })
    }

    /// The name of a record that both have, with another size or with a member in another place.
    pub fn first_difference(&self, other: &Self) -> Option<&str> {
        let differs = |ours: &Record, theirs: &Record| {
            let has_moved = |(name, at)| theirs.members.get(name).is_some_and(|it| it != at);
            ours.size != theirs.size || ours.members.iter().any(has_moved)
        };
        let mut records = self.0.iter();
        let found =
            records.find(|(name, ours)| other.0.get(*name).is_some_and(|it| differs(ours, it)));
        found.map(|(name, _)| name.as_str())
    }
}

fn records_in<R: Reader>(unit: UnitRef<R>) -> gimli::Result<Vec<(String, Record)>> {
    let (mut records, mut names) = (BTreeMap::new(), Vec::new());
    // The entries around the current one, each with its name if it has one.
    let mut scopes: Vec<(_, Option<String>)> = Vec::new();
    let mut entries = unit.entries();
    while let Some(entry) = entries.next_dfs()? {
        scopes.truncate(entry.depth() as usize);
        let name = match entry.attr_value(gimli::DW_AT_name) {
            Some(name) => Some(unit.attr_string(name)?.to_string_lossy()?.into_owned()),
            None => None,
        };
        let number = |attribute| entry.attr(attribute).and_then(|it| it.udata_value());
        // The outermost scope is the source file.
        let qualified = || {
            let parts = scopes.iter().skip(1).map(|(_, name)| name).chain([&name]);
            Some(parts.map(Option::as_deref).collect::<Option<Vec<_>>>()?.join("::"))
        };
        match entry.tag() {
            gimli::DW_TAG_structure_type | gimli::DW_TAG_class_type | gimli::DW_TAG_union_type => {
                let record = |size| (entry.offset(), Record { size, members: BTreeMap::new() });
                records.extend(number(gimli::DW_AT_byte_size).map(record));
                names.extend(qualified().zip(Some(entry.offset())));
            }
            // In C that is often a structure's only name.
            gimli::DW_TAG_typedef => {
                if let Some(AttributeValue::UnitRef(target)) = entry.attr_value(gimli::DW_AT_type) {
                    names.extend(qualified().zip(Some(target)));
                }
            }
            gimli::DW_TAG_member if number(gimli::DW_AT_bit_size).is_none() => {
                if let Some(record) = scopes.last().and_then(|(parent, _)| records.get_mut(parent))
                {
                    record
                        .members
                        .extend(name.clone().zip(number(gimli::DW_AT_data_member_location)));
                }
            }
            _ => {}
        }
        // Overloads share a name, and a function's own types stay in its file anyway.
        scopes.push((entry.offset(), name.filter(|_| entry.tag() != gimli::DW_TAG_subprogram)));
    }
    let named = names.into_iter().filter_map(|(name, at)| Some((name, records.get(&at)?.clone())));
    Ok(named.collect())
}
