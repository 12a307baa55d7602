//! Just enough of Redis's protocol to tell where one message ends.

use std::io::{self, BufRead};

/// The bytes of the next command or reply.
pub fn read_message(from: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let (mut message, mut values_left) = (Vec::new(), 1);
    while values_left > 0 {
        let start = message.len();
        from.read_until(b'\n', &mut message)?;
        let [kind, rest @ .., b'\r', b'\n'] = &message[start..] else {
            return Err(io::ErrorKind::UnexpectedEof.into());
        };
        // A nil has the length -1, which does not parse.
        match (kind, String::from_utf8_lossy(rest).parse::<usize>()) {
            (b'*', Ok(values)) => values_left += values,
            (b'$', Ok(length)) => {
                let start = message.len();
                message.resize(start + length + 2, 0);
                from.read_exact(&mut message[start..])?;
            }
            _ => {}
        }
        values_left -= 1;
    }
    Ok(message)
}
