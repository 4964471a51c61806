//! The messages of plugin protocols 5 and 6 that Joomiz uses. The two differ only in the names of
//! some methods and in two fields of an attribute.

use std::collections::BTreeMap;

use prost::Message;
use prost::bytes::Bytes;

/// Declares messages whose fields are `name: Type = tag as prost's kind`.
macro_rules! messages {
    ($($(#[$doc:meta])* $name:ident { $($field:ident: $type:ty = $tag:literal as ($($kind:tt)+),)* })*) => {$(
        $(#[$doc])*
        #[derive(Clone, PartialEq, Message)]
        #[prost(skip_debug)]
        pub struct $name {
            $(#[prost($($kind)+, tag = $tag)] pub $field: $type,)*
        }
    )*};
}

pub const ERROR: i32 = 1;
pub const WARNING: i32 = 2;

messages! {
    Empty {}
    DynamicValue {
        msgpack: Vec<u8> = "1" as (bytes = "vec"),
        json: Vec<u8> = "2" as (bytes = "vec"),
    }
    RawState {
        json: Vec<u8> = "1" as (bytes = "vec"),
    }
    Identity {
        data: Option<DynamicValue> = "1" as (message, optional),
    }
    Capabilities {
        write_only_attributes: bool = "2" as (bool),
    }
    Diagnostic {
        severity: i32 = "1" as (int32),
        summary: String = "2" as (string),
        detail: String = "3" as (string),
        attribute: Option<AttributePath> = "4" as (message, optional),
    }
    AttributePath {
        steps: Vec<PathStep> = "1" as (message, repeated),
    }
    PathStep {
        attribute: Option<String> = "1" as (string, optional),
        key: Option<String> = "2" as (string, optional),
        index: Option<i64> = "3" as (int64, optional),
    }

    /// Each schema stays encoded until a file uses its type: one provider can have thousands.
    SchemaReply {
        provider: Bytes = "1" as (bytes = "bytes"),
        resources: Vec<NamedSchema> = "2" as (message, repeated),
        data_sources: Vec<NamedSchema> = "3" as (message, repeated),
        diagnostics: Vec<Diagnostic> = "4" as (message, repeated),
        provider_meta: Bytes = "5" as (bytes = "bytes"),
        capabilities: Option<ServerCapabilities> = "6" as (message, optional),
        functions: BTreeMap<String, Function> = "7" as (btree_map = "string, message"),
        ephemerals: Vec<NamedSchema> = "8" as (message, repeated),
    }
    NamedSchema {
        name: String = "1" as (string),
        schema: Bytes = "2" as (bytes = "bytes"),
    }
    ServerCapabilities {
        plan_destroy: bool = "1" as (bool),
        get_provider_schema_optional: bool = "2" as (bool),
    }
    Schema {
        version: i64 = "1" as (int64),
        block: Option<Block> = "2" as (message, optional),
    }
    Block {
        attributes: Vec<Bytes> = "2" as (bytes = "bytes", repeated),
        blocks: Vec<NestedBlock> = "3" as (message, repeated),
        deprecated: bool = "6" as (bool),
    }
    NestedBlock {
        name: String = "1" as (string),
        block: Option<Block> = "2" as (message, optional),
        nesting: i32 = "3" as (int32),
        min_items: i64 = "4" as (int64),
        max_items: i64 = "5" as (int64),
    }
    Attribute {
        name: String = "1" as (string),
        type_: Vec<u8> = "2" as (bytes = "vec"),
        required: bool = "4" as (bool),
        optional: bool = "5" as (bool),
        computed: bool = "6" as (bool),
        sensitive: bool = "7" as (bool),
        deprecated: bool = "9" as (bool),
    }
    /// The rest of an attribute in protocol 5.
    Attribute5 {
        write_only: bool = "10" as (bool),
    }
    /// The rest of an attribute in protocol 6.
    Attribute6 {
        nested: Option<NestedAttributes> = "10" as (message, optional),
        write_only: bool = "11" as (bool),
    }
    NestedAttributes {
        attributes: Vec<Bytes> = "1" as (bytes = "bytes", repeated),
        nesting: i32 = "3" as (int32),
    }
    IdentitySchemasReply {
        schemas: BTreeMap<String, IdentitySchema> = "1" as (btree_map = "string, message"),
    }
    IdentitySchema {
        version: i64 = "1" as (int64),
        attributes: Vec<IdentityAttribute> = "2" as (message, repeated),
    }
    IdentityAttribute {
        name: String = "1" as (string),
        type_: Vec<u8> = "2" as (bytes = "vec"),
    }

    ValidateProvider {
        config: Option<DynamicValue> = "1" as (message, optional),
    }
    ValidateProviderReply {
        diagnostics: Vec<Diagnostic> = "2" as (message, repeated),
    }
    Configure {
        terraform_version: String = "1" as (string),
        config: Option<DynamicValue> = "2" as (message, optional),
        capabilities: Option<Capabilities> = "3" as (message, optional),
    }
    Validate {
        type_name: String = "1" as (string),
        config: Option<DynamicValue> = "2" as (message, optional),
        capabilities: Option<Capabilities> = "3" as (message, optional),
    }
    Verdict {
        diagnostics: Vec<Diagnostic> = "1" as (message, repeated),
    }
    Upgrade {
        type_name: String = "1" as (string),
        version: i64 = "2" as (int64),
        raw: Option<RawState> = "3" as (message, optional),
    }
    /// Of an upgrade and of a data source.
    StateReply {
        state: Option<DynamicValue> = "1" as (message, optional),
        diagnostics: Vec<Diagnostic> = "2" as (message, repeated),
    }
    IdentityReply {
        identity: Option<Identity> = "1" as (message, optional),
        diagnostics: Vec<Diagnostic> = "2" as (message, repeated),
    }
    Read {
        type_name: String = "1" as (string),
        state: Option<DynamicValue> = "2" as (message, optional),
        private: Vec<u8> = "3" as (bytes = "vec"),
        provider_meta: Option<DynamicValue> = "4" as (message, optional),
        capabilities: Option<Capabilities> = "5" as (message, optional),
        identity: Option<Identity> = "6" as (message, optional),
    }
    ReadReply {
        state: Option<DynamicValue> = "1" as (message, optional),
        diagnostics: Vec<Diagnostic> = "2" as (message, repeated),
        private: Vec<u8> = "3" as (bytes = "vec"),
        identity: Option<Identity> = "5" as (message, optional),
    }
    Plan {
        type_name: String = "1" as (string),
        prior: Option<DynamicValue> = "2" as (message, optional),
        proposed: Option<DynamicValue> = "3" as (message, optional),
        config: Option<DynamicValue> = "4" as (message, optional),
        private: Vec<u8> = "5" as (bytes = "vec"),
        provider_meta: Option<DynamicValue> = "6" as (message, optional),
        capabilities: Option<Capabilities> = "7" as (message, optional),
        identity: Option<Identity> = "8" as (message, optional),
    }
    PlanReply {
        state: Option<DynamicValue> = "1" as (message, optional),
        requires_replace: Vec<AttributePath> = "2" as (message, repeated),
        private: Vec<u8> = "3" as (bytes = "vec"),
        diagnostics: Vec<Diagnostic> = "4" as (message, repeated),
        is_legacy: bool = "5" as (bool),
        identity: Option<Identity> = "7" as (message, optional),
    }
    Apply {
        type_name: String = "1" as (string),
        prior: Option<DynamicValue> = "2" as (message, optional),
        planned: Option<DynamicValue> = "3" as (message, optional),
        config: Option<DynamicValue> = "4" as (message, optional),
        private: Vec<u8> = "5" as (bytes = "vec"),
        provider_meta: Option<DynamicValue> = "6" as (message, optional),
        identity: Option<Identity> = "7" as (message, optional),
    }
    ApplyReply {
        state: Option<DynamicValue> = "1" as (message, optional),
        private: Vec<u8> = "2" as (bytes = "vec"),
        diagnostics: Vec<Diagnostic> = "3" as (message, repeated),
        is_legacy: bool = "4" as (bool),
        identity: Option<Identity> = "5" as (message, optional),
    }
    Import {
        type_name: String = "1" as (string),
        id: String = "2" as (string),
    }
    ImportReply {
        resources: Vec<Imported> = "1" as (message, repeated),
        diagnostics: Vec<Diagnostic> = "2" as (message, repeated),
    }
    Imported {
        type_name: String = "1" as (string),
        state: Option<DynamicValue> = "2" as (message, optional),
        private: Vec<u8> = "3" as (bytes = "vec"),
        identity: Option<Identity> = "4" as (message, optional),
    }
    Move {
        source_provider: String = "1" as (string),
        source_type_name: String = "2" as (string),
        source_version: i64 = "3" as (int64),
        source_state: Option<RawState> = "4" as (message, optional),
        type_name: String = "5" as (string),
        source_private: Vec<u8> = "6" as (bytes = "vec"),
        source_identity: Option<RawState> = "7" as (message, optional),
        source_identity_version: i64 = "8" as (int64),
    }
    MoveReply {
        state: Option<DynamicValue> = "1" as (message, optional),
        diagnostics: Vec<Diagnostic> = "2" as (message, repeated),
        private: Vec<u8> = "3" as (bytes = "vec"),
        identity: Option<Identity> = "4" as (message, optional),
    }
    Function {
        parameters: Vec<Parameter> = "1" as (message, repeated),
        variadic: Option<Parameter> = "2" as (message, optional),
        result: Option<FunctionResult> = "3" as (message, optional),
    }
    Parameter {
        type_: Vec<u8> = "2" as (bytes = "vec"),
        takes_null: bool = "3" as (bool),
    }
    FunctionResult {
        type_: Vec<u8> = "1" as (bytes = "vec"),
    }
    CallFunction {
        name: String = "1" as (string),
        arguments: Vec<DynamicValue> = "2" as (message, repeated),
    }
    FunctionReply {
        result: Option<DynamicValue> = "1" as (message, optional),
        error: Option<FunctionError> = "2" as (message, optional),
    }
    FunctionError {
        text: String = "1" as (string),
    }
    Timestamp {
        seconds: i64 = "1" as (int64),
    }
    OpenReply {
        diagnostics: Vec<Diagnostic> = "1" as (message, repeated),
        renew_at: Option<Timestamp> = "2" as (message, optional),
        result: Option<DynamicValue> = "3" as (message, optional),
        private: Option<Vec<u8>> = "4" as (bytes = "vec", optional),
    }
    /// Renews or closes an ephemeral resource.
    Lease {
        type_name: String = "1" as (string),
        private: Option<Vec<u8>> = "2" as (bytes = "vec", optional),
    }
    RenewReply {
        renew_at: Option<Timestamp> = "2" as (message, optional),
        private: Option<Vec<u8>> = "3" as (bytes = "vec", optional),
    }
    ReadData {
        type_name: String = "1" as (string),
        config: Option<DynamicValue> = "2" as (message, optional),
        provider_meta: Option<DynamicValue> = "3" as (message, optional),
    }
}

pub const CAPABILITIES: Option<Capabilities> = Some(Capabilities { write_only_attributes: true });

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Protocol {
    V5,
    V6,
}

/// A method's name in protocols 5 and 6.
#[derive(Clone, Copy)]
pub struct Method(&'static str, &'static str);

impl Method {
    pub const SCHEMA: Self = Self("GetSchema", "GetProviderSchema");
    pub const IDENTITY_SCHEMAS: Self = Self::same("GetResourceIdentitySchemas");
    pub const VALIDATE_PROVIDER: Self = Self("PrepareProviderConfig", "ValidateProviderConfig");
    pub const CONFIGURE: Self = Self("Configure", "ConfigureProvider");
    pub const VALIDATE: Self = Self("ValidateResourceTypeConfig", "ValidateResourceConfig");
    pub const VALIDATE_DATA: Self = Self("ValidateDataSourceConfig", "ValidateDataResourceConfig");
    pub const UPGRADE: Self = Self::same("UpgradeResourceState");
    pub const UPGRADE_IDENTITY: Self = Self::same("UpgradeResourceIdentity");
    pub const READ: Self = Self::same("ReadResource");
    pub const PLAN: Self = Self::same("PlanResourceChange");
    pub const APPLY: Self = Self::same("ApplyResourceChange");
    pub const IMPORT: Self = Self::same("ImportResourceState");
    pub const READ_DATA: Self = Self::same("ReadDataSource");
    pub const MOVE: Self = Self::same("MoveResourceState");
    pub const CALL_FUNCTION: Self = Self::same("CallFunction");
    pub const VALIDATE_EPHEMERAL: Self = Self::same("ValidateEphemeralResourceConfig");
    pub const OPEN: Self = Self::same("OpenEphemeralResource");
    pub const RENEW: Self = Self::same("RenewEphemeralResource");
    pub const CLOSE: Self = Self::same("CloseEphemeralResource");
    pub const STOP: Self = Self("Stop", "StopProvider");

    const fn same(name: &'static str) -> Self {
        Self(name, name)
    }

    pub fn path(self, protocol: Protocol) -> String {
        match protocol {
            Protocol::V5 => format!("/tfplugin5.Provider/{}", self.0),
            Protocol::V6 => format!("/tfplugin6.Provider/{}", self.1),
        }
    }
}
