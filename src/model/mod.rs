//! The words that every other part shares: ids, objects and actions, and the one source of time and chance.
//!
//! An id that exists is valid, since parsing is the only way to make one from a user's text.

mod action;
mod address;
pub mod ambient;
mod attribute_path;
mod consent;
mod digest;
mod object;
mod problem;
mod remark;
mod requirement;
mod resource_id;
mod source_globs;
mod url_rules;
mod version;

pub use action::{Action, Binding, Graph};
pub use address::{ApplyId, EnvironmentId, Key, PlanId, PreviewId, TypeName, unique_name};
pub use attribute_path::{AttributePath, AttributeStep, TypedKey};
pub use consent::{Approver, Consent, Override, ThroughGit};
pub use digest::digest;
pub use object::{HoldsData, Incarnation, Lifecycle, Mirror, Object, State, TypeSchema};
pub use problem::Problem;
pub use remark::{Authors, Remark};
pub use requirement::{BUILT_IN, RequiredProvider, Requirement};
pub use resource_id::{EVERYTHING, LONGEST_KEY, ResourceId, WITHIN};
pub use source_globs::SourceGlobs;
pub use url_rules::{check_url, is_loopback};
pub use version::{Version, Versions, lenient_version};
