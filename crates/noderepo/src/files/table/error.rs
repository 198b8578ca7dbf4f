//! What can be wrong with a cell.

use types::{Invalid, LabelKey};

#[derive(Debug, thiserror::Error)]
pub(in crate::files) enum CellError {
    #[error(transparent)]
    Invalid(#[from] Invalid),
    #[error("'{0}' is a spreadsheet's error; mend its formula")]
    Formula(String),
    #[error("'{0}' is not a number in a unit of this column; write one such as 64")]
    NotANumber(String),
    #[error(
        "'{0}' could be {1} or {2}; save the table without thousands separators, \
         or give hosts add --decimal point or --decimal comma"
    )]
    Ambiguous(String, f64, f64),
    #[error("'{0}' is not a whole number")]
    NotWhole(String),
    #[error("'{0}' is not an address; write 10.0.0.1, 10.0.0.1-10.0.0.9 or 10.0.0.0/28")]
    NotAnAddress(String),
    #[error("this is over {0} addresses; give a smaller range")]
    TooManyAddresses(usize),
    #[error("the label '{0}' has two values; remove one")]
    LabelTwice(LabelKey),
    #[error(
        "'{0}' is not a time; write it like 2026-07-01T09:30:00Z, in seconds, or as a Unix time in seconds or milliseconds"
    )]
    NotATime(String),
    #[error("'{0}' has lost its last digits; save the column as whole numbers")]
    Rounded(String),
}
