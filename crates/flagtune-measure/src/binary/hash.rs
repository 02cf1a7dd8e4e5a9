//! The identity of built code.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// A BLAKE3 hash, written as 64 hexadecimal digits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct CodeHash(pub(super) [u8; blake3::OUT_LEN]);

impl CodeHash {
    /// The hash of some bytes.
    pub fn of(bytes: &[u8]) -> Self {
        Self(blake3::hash(bytes).into())
    }

    /// One hash for a sequence of them; their order matters.
    pub fn combine(hashes: impl IntoIterator<Item = Self>) -> Self {
        Self::of(&hashes.into_iter().flat_map(|hash| hash.0).collect::<Vec<_>>())
    }

    /// The first 64 bits.
    pub fn short(self) -> u64 {
        u64::from_be_bytes(std::array::from_fn(|index| self.0[index]))
    }
}

impl fmt::Display for CodeHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&blake3::Hash::from(self.0).to_hex())
    }
}

impl fmt::Debug for CodeHash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "CodeHash({self})")
    }
}

/// Text that is not a [`CodeHash`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a code hash is 64 hexadecimal digits")]
pub struct InvalidCodeHash;

impl FromStr for CodeHash {
    type Err = InvalidCodeHash;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        blake3::Hash::from_hex(text).map(|hash| Self(hash.into())).map_err(|_| InvalidCodeHash)
    }
}

impl From<CodeHash> for String {
    fn from(hash: CodeHash) -> Self {
        hash.to_string()
    }
}

impl TryFrom<String> for CodeHash {
    type Error = InvalidCodeHash;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hash_survives_text_and_json() {
        let hash = CodeHash::of(b"code");
        assert_eq!(hash.to_string().parse(), Ok(hash));
        assert_eq!(serde_json::from_value::<CodeHash>(hash.to_string().into()).unwrap(), hash);
        assert_eq!(serde_json::to_value(hash).unwrap(), hash.to_string());
        assert_eq!(format!("{:016x}", hash.short()), format!("{hash:.16}"));
        assert_eq!("abc".parse::<CodeHash>(), Err(InvalidCodeHash));
    }

    #[test]
    fn combining_depends_on_order() {
        let (a, b) = (CodeHash::of(b"a"), CodeHash::of(b"b"));
        assert_ne!(CodeHash::combine([a, b]), CodeHash::combine([b, a]));
    }
}
