//! Macros that read like Thrift's IDL, and derive both directions from one declaration.

/// The type of each kind of field. A `defaulted` field is always written, yet may be absent.
#[expect(non_camel_case_types, reason = "spelled as in the declarations")]
pub(crate) mod kind {
    pub type optional<T> = Option<T>;
    pub type required<T> = T;
    pub type defaulted<T> = T;
}

/// How each kind of field is written, and what its absence means.
macro_rules! field {
    (get optional $value:expr) => {
        $value.as_ref()
    };
    (get $kind:ident $value:expr) => {
        Some(&$value)
    };
    (finish optional $value:ident, $missing:expr) => {
        $value
    };
    (finish defaulted $value:ident, $missing:expr) => {
        $value.unwrap_or_default()
    };
    (finish required $value:ident, $missing:expr) => {
        $value.ok_or_else(|| $missing)?
    };
}

macro_rules! structs {
    ($(
        $(#[$doc:meta])*
        struct $name:ident $(<$param:ident = $default:ty>)? {
            $($id:literal: $kind:ident $field:ident: $type:ty,)*
        }
    )*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Default, PartialEq)]
        pub struct $name $(<$param = $default>)? {$(
            #[doc = concat!("Field ", $id, ", ", stringify!($kind), ".")]
            pub $field: $crate::idl::kind::$kind<$type>,
        )*}

        impl $(<$param: $crate::wire::Codec>)? $crate::wire::Codec for $name $(<$param>)? {
            const NAME: &str = stringify!($name);
            const TYPE: thrift::protocol::TType = thrift::protocol::TType::Struct;

            fn read(cursor: &mut $crate::cursor::Cursor<'_>) -> $crate::error::Result<Self> {
                $(let mut $field: Option<$type> = None;)*
                let mut id = 0;
                while let Some(kind) = cursor.field(&mut id)? {
                    match id {
                        $($id => $field = $crate::wire::Codec::read_field(cursor, kind)?,)*
                        _ => cursor.skip(kind)?,
                    }
                }
                Ok(Self {$(
                    $field: field!(finish $kind $field, cursor.fault($crate::error::Fault::Missing(
                        concat!(stringify!($name), ".", stringify!($field))
                    ))),
                )*})
            }

            fn write(&self, out: &mut $crate::wire::Output<'_>) -> thrift::Result<()> {
                $crate::wire::write_struct(out, |_out| {
                    $($crate::wire::write_field(_out, $id, field!(get $kind self.$field))?;)*
                    Ok(())
                })
            }
        }
    )*};
}

macro_rules! unions {
    ($(
        $(#[$doc:meta])*
        union $name:ident { $($id:literal: $member:ident($type:ty),)* }
    )*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq)]
        #[non_exhaustive]
        pub enum $name {
            $(
                #[doc = concat!("Member ", $id, ".")]
                $member($type),
            )*
            /// A member that this version does not know: its id, which is 0 if there is no member,
            /// and the Thrift of its fields.
            Unrecognized(i16, Box<[u8]>),
        }

        impl Default for $name {
            fn default() -> Self {
                Self::Unrecognized(0, Box::default())
            }
        }

        impl $crate::wire::Codec for $name {
            const TYPE: thrift::protocol::TType = thrift::protocol::TType::Struct;

            fn read(cursor: &mut $crate::cursor::Cursor<'_>) -> $crate::error::Result<Self> {
                let mut id = 0;
                let mut found = Self::default();
                while let Some(kind) = cursor.field(&mut id)? {
                    let member = match id {
                        // With the wrong type it must not keep its id, or it would be written back as real.
                        $($id => $crate::wire::Codec::read_field(cursor, kind)?.map(Self::$member).unwrap_or_default(),)*
                        _ => Self::Unrecognized(id, cursor.skip_and_keep(kind)?),
                    };
                    // An extension field may stand beside the real member.
                    if matches!(found, Self::Unrecognized(..)) {
                        found = member;
                    }
                }
                Ok(found)
            }

            fn write(&self, out: &mut $crate::wire::Output<'_>) -> thrift::Result<()> {
                use $crate::wire::write_field;
                $crate::wire::write_struct(out, |out| match self {
                    $(Self::$member(value) => write_field(out, $id, Some(value)),)*
                    Self::Unrecognized(0, _) => Ok(()),
                    Self::Unrecognized(id, fields) => $crate::wire::write_unrecognized(out, *id, fields),
                })
            }
        }
    )*};
}

/// An enum is a number with names, so that a value from a newer writer survives.
macro_rules! enums {
    ($(
        $(#[$doc:meta])*
        enum $name:ident { $($value:literal: $member:ident,)* }
    )*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
        pub struct $name(pub i32);

        impl $name {$(
            #[doc = concat!("Value ", $value, ".")]
            pub const $member: Self = Self($value);
        )*}

        impl $crate::wire::Codec for $name {
            const TYPE: thrift::protocol::TType = thrift::protocol::TType::I32;

            fn read(cursor: &mut $crate::cursor::Cursor<'_>) -> $crate::error::Result<Self> {
                cursor.integer().map(Self)
            }

            fn write(&self, out: &mut $crate::wire::Output<'_>) -> thrift::Result<()> {
                self.0.write(out)
            }
        }
    )*};
}
