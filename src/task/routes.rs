//! Routes, and checks of an upgrade, that are `async` (chapter 23).

use std::any::Any;

use crate::io::{IoContext, Promise};
use crate::web::{Answered, Request, Response, Routes, WebSocket};

impl Routes {
    /// Like [`route`](Self::route), with a task for each request. Each runs a clone of `answer`.
    ///
    /// The task has as long as it takes, and goes on if the client leaves. A stop waits for it, up to
    /// the drain timeout, or half of that if the service has flushes or outbound sessions to close after.
    pub fn route_async<F>(
        self,
        method: &str,
        path: &str,
        answer: impl FnOnce(Request) -> F + Clone + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Response> + Send + 'static,
    {
        self.add(method, path, move |request, context| {
            answer_in_task(context, answer.clone()(request.clone()))
        })
    }
}

impl WebSocket {
    /// Like [`on_request`](Self::on_request), and in its place, with a task for each request. What
    /// `check` accepts a request with, such as the user, is then its [`identity`](Request::identity).
    ///
    /// ```
    /// use strandline::web::{Response, WebSocket};
    ///
    /// let codec = WebSocket::server().authorize(async |request| match request.cookie("token") {
    ///     Some("let-me-in") => Ok(String::from("Ada")),
    ///     _ => Err(Response::text(401, "Log in first.")),
    /// });
    /// ```
    pub fn authorize<F, T>(
        self,
        check: impl FnOnce(Request) -> F + Clone + Send + Sync + 'static,
    ) -> Self
    where
        F: Future<Output = Result<T, Response>> + Send + 'static,
        T: Any + Send + Sync,
    {
        self.check(move |request, acceptance, context| {
            let (verdict, request) = (check.clone()(request.clone()), request.clone());
            answer_in_task(context, async move {
                let accepted = verdict.await.map(|identity| request.set_identity(identity));
                accepted.err().unwrap_or(acceptance)
            })
        })
    }
}

fn answer_in_task(
    context: &IoContext,
    response: impl Future<Output = Response> + Send + 'static,
) -> Answered {
    let (promise, answer) = Promise::new();
    context.spawn(async { promise.keep(response.await) });
    Answered::Later(answer)
}
