//! Cancelling a statement that runs at the server.
//!
//! The driver hangs up as soon as it has sent the request. PgBouncer then drops the request, and version
//! 1.18 can crash over it. So this waits for the other side to hang up, as libpq does.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures::TryFutureExt;
use futures::future::{MapOk, join_all};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::{TcpStream, lookup_host};
use tokio_postgres::CancelToken;
use tokio_postgres::tls::{ChannelBinding, MakeTlsConnect, TlsConnect, TlsStream};
use tokio_postgres_rustls::MakeRustlsConnect;

/// The request goes to each address of the host. Only the server that issued the token acts on it.
pub async fn cancel(token: &CancelToken, host: &str, port: u16, tls: &MakeRustlsConnect) -> io::Result<()> {
    let send = async |address| {
        let stream = Patient(TcpStream::connect(address).await?);
        let tls = MakeTlsConnect::<Patient<TcpStream>>::make_tls_connect(&mut tls.clone(), host);
        token
            .cancel_query_raw(stream, Patient(tls.map_err(io::Error::other)?))
            .await
            .map_err(io::Error::other)
    };
    join_all(lookup_host((host, port)).await?.map(send)).await.into_iter().collect()
}

/// A stream whose shutdown waits for the other side's, or a maker of such streams.
struct Patient<T>(T);

impl<S, T: TlsConnect<S>> TlsConnect<S> for Patient<T> {
    type Stream = Patient<T::Stream>;
    type Error = T::Error;
    type Future = MapOk<T::Future, fn(T::Stream) -> Self::Stream>;

    fn connect(self, stream: S) -> Self::Future {
        self.0.connect(stream).map_ok(Patient)
    }
}

impl<S: TlsStream + Unpin> TlsStream for Patient<S> {
    fn channel_binding(&self) -> ChannelBinding {
        self.0.channel_binding()
    }
}

impl<S: AsyncRead + Unpin> AsyncRead for Patient<S> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_read(context, buffer)
    }
}

impl<S: AsyncRead + AsyncWrite + Unpin> AsyncWrite for Patient<S> {
    fn poll_write(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.0).poll_write(context, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.0).poll_flush(context)
    }

    /// A server never answers a cancel, so the read ends when it hangs up.
    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.poll_read(context, &mut ReadBuf::new(&mut [0]))
    }
}
