//! Finds what a codec would write but could not read back: NaN, infinity, and deep nesting.

use std::fmt::Display;

use serde::{
    de::value::Error,
    ser::{self, Error as _, Serialize},
};

use crate::model::limits::NESTING;

type Checked<T = ()> = Result<T, Error>;

pub(super) fn check<T: Serialize + ?Sized>(value: &T) -> Checked {
    value.serialize(Depth(0))
}

/// A serializer that writes nothing, and knows how many arrays and objects it is inside.
#[derive(Clone, Copy)]
struct Depth(usize);

impl Depth {
    #[inline]
    fn deeper(self, levels: usize) -> Checked<Self> {
        if self.0 + levels > NESTING {
            return Err(Error::custom(format_args!(
                "it is nested over the limit of {NESTING} levels"
            )));
        }
        Ok(Self(self.0 + levels))
    }
}

macro_rules! accept {
    ($($method:ident($($argument:ty),*))*) => {$(
        #[inline]
        fn $method(self, $(_: $argument),*) -> Checked {
            Ok(())
        }
    )*};
}

macro_rules! descend {
    ($($levels:literal $method:ident($($argument:ty),*))*) => {$(
        #[inline]
        fn $method(self, $(_: $argument),*) -> Checked<Self> {
            self.deeper($levels)
        }
    )*};
}

type Name = &'static str;

impl ser::Serializer for Depth {
    type Ok = ();
    type Error = Error;
    type SerializeSeq = Self;
    type SerializeTuple = Self;
    type SerializeTupleStruct = Self;
    type SerializeTupleVariant = Self;
    type SerializeMap = Self;
    type SerializeStruct = Self;
    type SerializeStructVariant = Self;

    accept! {
        serialize_bool(bool) serialize_char(char) serialize_str(&str) serialize_bytes(&[u8])
        serialize_i8(i8) serialize_i16(i16) serialize_i32(i32) serialize_i64(i64) serialize_i128(i128)
        serialize_u8(u8) serialize_u16(u16) serialize_u32(u32) serialize_u64(u64) serialize_u128(u128)
        serialize_none() serialize_unit() serialize_unit_struct(Name)
        serialize_unit_variant(Name, u32, Name)
    }

    descend! {
        1 serialize_seq(Option<usize>)
        1 serialize_tuple(usize)
        1 serialize_tuple_struct(Name, usize)
        1 serialize_map(Option<usize>)
        1 serialize_struct(Name, usize)
        2 serialize_tuple_variant(Name, u32, Name, usize)
        2 serialize_struct_variant(Name, u32, Name, usize)
    }

    fn serialize_f32(self, value: f32) -> Checked {
        self.serialize_f64(value.into())
    }

    fn serialize_f64(self, value: f64) -> Checked {
        if value.is_finite() { Ok(()) } else { Err(Error::custom("it holds a NaN or an infinity")) }
    }

    fn serialize_some<T: Serialize + ?Sized>(self, value: &T) -> Checked {
        value.serialize(self)
    }

    fn serialize_newtype_struct<T: Serialize + ?Sized>(self, _: Name, value: &T) -> Checked {
        value.serialize(self)
    }

    fn serialize_newtype_variant<T: Serialize + ?Sized>(
        self,
        _: Name,
        _: u32,
        _: Name,
        value: &T,
    ) -> Checked {
        value.serialize(self.deeper(1)?)
    }

    fn collect_str<T: Display + ?Sized>(self, _: &T) -> Checked {
        Ok(())
    }
}

macro_rules! check_members {
    ($($compound:ident { $($method:ident($($name:ty)?))* })*) => {$(
        impl ser::$compound for Depth {
            type Ok = ();
            type Error = Error;

            $(fn $method<T: Serialize + ?Sized>(&mut self, $(_: $name,)? value: &T) -> Checked {
                value.serialize(*self)
            })*

            #[inline]
            fn end(self) -> Checked {
                Ok(())
            }
        }
    )*};
}

check_members! {
    SerializeSeq { serialize_element() }
    SerializeTuple { serialize_element() }
    SerializeTupleStruct { serialize_field() }
    SerializeTupleVariant { serialize_field() }
    SerializeMap { serialize_key() serialize_value() }
    SerializeStruct { serialize_field(Name) }
    SerializeStructVariant { serialize_field(Name) }
}
