//! Events in, answers out. docs/answers.md says what the answers mean, and docs/store.md how they are kept.

pub mod ask;
mod event;
mod facts;
pub mod files;
mod grouping;
pub mod keep;
mod review;
mod schema;
mod settings;
mod sql;
mod store;
pub mod suggest;
mod tags;
pub mod view;

pub use event::Event;
pub use review::Correction;
pub use settings::StoreSettings;
pub use store::Store;
