//! Closed sets of words. Each word is read in any letter case.

macro_rules! words {
    ($(#[$meta:meta])* $type:ident, $what:literal, { $($(#[$doc:meta])* $variant:ident = $word:literal,)+ }) => {
        #[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
        $(#[$meta])*
        pub enum $type {
            $($(#[$doc])* $variant,)+
        }

        impl $type {
            pub const ALL: &[Self] = &[$(Self::$variant,)+];

            pub const fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $word,)+
                }
            }
        }

        impl std::str::FromStr for $type {
            type Err = crate::Invalid;

            fn from_str(text: &str) -> Result<Self, crate::Invalid> {
                let known = Self::ALL.iter().copied().find(|it| it.as_str().eq_ignore_ascii_case(text));
                known.ok_or_else(|| crate::Invalid::new($what, text, format!("use one of {}", [$($word,)+].join(", "))))
            }
        }

        impl std::fmt::Display for $type {
            fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                f.pad(self.as_str())
            }
        }

        crate::text::text_form!($type, $what, "enum": [$($word,)+]);
    };
}

mod cluster;
mod data;
mod hardware;
mod history;
mod node;
mod supply;
mod traffic;
mod zone;

pub use cluster::*;
pub use data::*;
pub use hardware::*;
pub use history::*;
pub use node::*;
pub use supply::*;
pub use traffic::*;
pub use zone::*;
