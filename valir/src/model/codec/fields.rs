//! Serde for a job that is only a list of named fields: the same form and the same errors as
//! serde's derive gives, from code that is written and type-checked once instead of for each job.
//!
//! A list is nested pairs, as in `(&id, (&name, ()))`.

use std::{fmt, marker::PhantomData};

use serde::{
    Deserializer, Serializer,
    de::{self, DeserializeSeed, Error as _, IgnoredAny, MapAccess, SeqAccess, Visitor},
    ser::SerializeStruct,
};

use crate::model::Payload;

/// The names of a struct and of its fields, of which there are at most 64.
#[doc(hidden)]
pub struct Shape {
    pub name: &'static str,
    pub fields: &'static [&'static str],
}

impl Shape {
    pub fn write<S: Serializer>(&self, values: &impl Values, to: S) -> Result<S::Ok, S::Error> {
        let mut to = to.serialize_struct(self.name, self.fields.len())?;
        values.write(self.fields, &mut to)?;
        to.end()
    }

    /// Fills every slot, or fails.
    pub fn fill<'de, D: Deserializer<'de>>(
        &self,
        mut slots: impl Slots,
        from: D,
    ) -> Result<(), D::Error> {
        let visitor = Struct { shape: self, slots: &mut slots, keys: Keys::Identifiers };
        from.deserialize_struct(self.name, self.fields, visitor)
    }
}

/// What a slot holds once [`Shape::fill`] has succeeded.
#[doc(hidden)]
#[inline]
pub fn filled<T>(slot: Option<T>) -> T {
    slot.expect("only the visitor can make a read succeed, and it fills every slot")
}

impl de::Expected for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, count) = (self.name, self.fields.len());
        write!(f, "struct {name} with {count} element{}", if count == 1 { "" } else { "s" })
    }
}

/// A [`Payload`]. Generated code assumes this instead, since with two assumptions that each imply
/// `DeserializeOwned` for one type, the compiler cannot choose.
#[doc(hidden)]
pub trait Field: Sized {
    fn write<S: SerializeStruct>(&self, name: &'static str, to: &mut S) -> Result<(), S::Error>;
    fn read<'de, D: Deserializer<'de>>(from: D) -> Result<Self, D::Error>;
}

#[diagnostic::do_not_recommend]
impl<T: Payload> Field for T {
    #[inline]
    fn write<S: SerializeStruct>(&self, name: &'static str, to: &mut S) -> Result<(), S::Error> {
        to.serialize_field(name, self)
    }

    #[inline]
    fn read<'de, D: Deserializer<'de>>(from: D) -> Result<T, D::Error> {
        T::deserialize(from)
    }
}

/// A list of references to the fields.
pub trait Values {
    fn write<S: SerializeStruct>(&self, names: &[&'static str], to: &mut S)
    -> Result<(), S::Error>;
}

impl Values for () {
    fn write<S: SerializeStruct>(&self, _: &[&'static str], _: &mut S) -> Result<(), S::Error> {
        Ok(())
    }
}

impl<T: Field, Rest: Values> Values for (&T, Rest) {
    #[inline]
    fn write<S: SerializeStruct>(
        &self,
        names: &[&'static str],
        to: &mut S,
    ) -> Result<(), S::Error> {
        let [name, rest @ ..] = names else { return Ok(()) };
        T::write(self.0, name, to)?;
        self.1.write(rest, to)
    }
}

/// Where the fields are put, in whatever order they come.
pub trait Slots {
    fn fill<'de, D: Deserializer<'de>>(&mut self, index: usize, from: D) -> Result<(), D::Error>;
}

impl Slots for () {
    fn fill<'de, D: Deserializer<'de>>(&mut self, _: usize, from: D) -> Result<(), D::Error> {
        from.deserialize_ignored_any(IgnoredAny).map(drop)
    }
}

impl<T: Field, Rest: Slots> Slots for (&mut Option<T>, Rest) {
    #[inline]
    fn fill<'de, D: Deserializer<'de>>(&mut self, index: usize, from: D) -> Result<(), D::Error> {
        if index > 0 {
            return self.1.fill(index - 1, from);
        }
        *self.0 = Some(T::read(from)?);
        Ok(())
    }
}

pub(super) struct Struct<'a, S> {
    pub shape: &'a Shape,
    pub slots: &'a mut S,
    pub keys: Keys,
}

/// What the format is asked for, to learn a field's name.
#[derive(Clone, Copy)]
pub(super) enum Keys {
    Identifiers,
    /// Spares JSON the check that each name is UTF-8, which comparing it makes needless.
    Bytes,
}

impl<'de, S: Slots> Visitor<'de> for Struct<'_, S> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "struct {}", self.shape.name)
    }

    #[inline]
    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<(), A::Error> {
        let Self { shape, slots, keys } = self;
        let mut names = Names { fields: shape.fields, keys, seen: 0 };
        while let Some(index) = map.next_key_seed(&names)? {
            names.note(index)?;
            map.next_value_seed(Slot { slots, index })?;
        }
        while let Some(index) = names.next_absent() {
            slots.fill(index, Absent(shape.fields[index], PhantomData))?;
        }
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<(), A::Error> {
        let Self { shape, slots, .. } = self;
        for index in 0..shape.fields.len() {
            if seq.next_element_seed(Slot { slots, index })?.is_none() {
                return Err(A::Error::invalid_length(index, shape));
            }
        }
        Ok(())
    }
}

struct Slot<'a, S> {
    slots: &'a mut S,
    index: usize,
}

impl<'de, S: Slots> DeserializeSeed<'de> for Slot<'_, S> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<(), D::Error> {
        self.slots.fill(self.index, from)
    }
}

/// The index of a field that the struct does not have. The end of the list passes over its value.
const UNKNOWN: usize = usize::MAX;

/// Turns each key into its field's index, and knows which have come.
struct Names {
    fields: &'static [&'static str],
    keys: Keys,
    /// A bit for each field.
    seen: u64,
}

impl Names {
    #[inline]
    fn note<E: de::Error>(&mut self, index: usize) -> Result<(), E> {
        if index == UNKNOWN {
            return Ok(());
        }
        if self.seen & (1 << index) != 0 {
            return Err(E::duplicate_field(self.fields[index]));
        }
        self.seen |= 1 << index;
        Ok(())
    }

    #[inline]
    fn next_absent(&mut self) -> Option<usize> {
        let index =
            Some(self.seen.trailing_ones() as usize).filter(|it| *it < self.fields.len())?;
        self.seen |= 1 << index;
        Some(index)
    }
}

impl<'de> DeserializeSeed<'de> for &Names {
    type Value = usize;

    #[inline]
    fn deserialize<D: Deserializer<'de>>(self, from: D) -> Result<usize, D::Error> {
        match self.keys {
            Keys::Identifiers => from.deserialize_identifier(self),
            Keys::Bytes => from.deserialize_bytes(self),
        }
    }
}

impl Visitor<'_> for &Names {
    type Value = usize;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("field identifier")
    }

    fn visit_u64<E: de::Error>(self, index: u64) -> Result<usize, E> {
        Ok(usize::try_from(index).ok().filter(|it| *it < self.fields.len()).unwrap_or(UNKNOWN))
    }

    #[inline]
    fn visit_str<E: de::Error>(self, name: &str) -> Result<usize, E> {
        self.visit_bytes(name.as_bytes())
    }

    #[inline]
    fn visit_bytes<E: de::Error>(self, name: &[u8]) -> Result<usize, E> {
        // Fields nearly always come in their order.
        let is_named = |field: &&str| field.as_bytes() == name;
        let next = self.seen.trailing_ones() as usize;
        if self.fields.get(next).is_some_and(is_named) {
            return Ok(next);
        }
        Ok(self.fields.iter().position(is_named).unwrap_or(UNKNOWN))
    }
}

/// The value of a field that was not given: `None` for an `Option`, and otherwise an error.
struct Absent<E>(&'static str, PhantomData<E>);

impl<'de, E: de::Error> Deserializer<'de> for Absent<E> {
    type Error = E;

    fn deserialize_any<V: Visitor<'de>>(self, _: V) -> Result<V::Value, E> {
        Err(E::missing_field(self.0))
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, E> {
        visitor.visit_none()
    }

    serde::forward_to_deserialize_any! {
        bool i8 i16 i32 i64 i128 u8 u16 u32 u64 u128 f32 f64 char str string bytes byte_buf unit
        unit_struct newtype_struct seq tuple tuple_struct map struct enum identifier ignored_any
    }
}
