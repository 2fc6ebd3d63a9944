//! Options that are one of a few names.

/// An enum that [`choice!`] declared.
pub trait Named: std::str::FromStr<Err = crate::Error> {
    /// Of each variant.
    const NAMES: &'static [&'static str];
}

/// Declares a public enum that displays, parses and serialises as the given names.
macro_rules! choice {
    ($(#[$meta:meta])* $name:ident, $option:literal { $($(#[$about:meta])* $variant:ident = $text:literal,)+ }) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
        $(#[$meta])*
        pub enum $name {
            $($(#[$about])* #[serde(rename = $text)] $variant,)+
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter.pad(match self { $(Self::$variant => $text,)+ })
            }
        }

        impl $crate::choice::Named for $name {
            const NAMES: &'static [&'static str] = &[$($text),+];
        }

        impl std::str::FromStr for $name {
            type Err = $crate::Error;

            fn from_str(name: &str) -> $crate::Result<Self> {
                match name {
                    $($text => Ok(Self::$variant),)+
                    _ => Err($crate::choice::unknown($option, &[$($text),+], name)),
                }
            }
        }
    };
}
pub(crate) use choice;

pub(crate) fn unknown(option: &'static str, known: &[&str], name: &str) -> crate::Error {
    let (others, last) = known.split_at(known.len() - 1);
    crate::Error::Option {
        option,
        message: format!("{option} must be {} or {}, not {name:?}", others.join(", "), last[0]),
    }
}
