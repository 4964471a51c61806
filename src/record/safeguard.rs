//! What a file can say against losing an object.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Safeguard {
    /// `prevent-destroy`.
    Protect,
    /// `removed` with `destroy: false`.
    Leave,
}
