//! A loopback server that a test answers by hand.

use std::{
    io::{BufRead, BufReader, Write},
    net::{TcpListener, TcpStream},
};

use crate::wait::eventually;

pub struct Server {
    listener: TcpListener,
    pub port: u16,
}

/// A request that has arrived. Dropping it closes the connection.
pub struct Call {
    pub head: Vec<String>,
    stream: TcpStream,
}

impl Server {
    pub fn new() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let port = listener.local_addr().unwrap().port();
        Self { listener, port }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/quitquitquit", self.port)
    }

    pub fn waiting_call(&self) -> Option<Call> {
        let (stream, _) = self.listener.accept().ok()?;
        let lines = BufReader::new(&stream).lines().map(Result::unwrap);
        Some(Call { head: lines.take_while(|line| !line.is_empty()).collect(), stream })
    }

    pub fn next_call(&self) -> Call {
        let mut call = None;
        eventually("a request", || {
            call = self.waiting_call();
            call.is_some()
        });
        call.unwrap()
    }
}

impl Call {
    pub fn write(&mut self, text: &str) {
        self.stream.write_all(text.as_bytes()).unwrap();
    }

    pub fn reply(&mut self, status: u16) {
        self.write(&format!("HTTP/1.1 {status} Whatever\r\nContent-Length: 2\r\n\r\nok"));
    }
}
