//! The web page, whose files are built into the program.

use std::sync::Arc;

use axum::{Router, http::header, routing::get};

use crate::{caller::Caller, parts::Parts};

const SCRIPT: &str = "text/javascript; charset=utf-8";

const FILES: [(&str, &str, &str); 11] = [
    ("/", "text/html; charset=utf-8", include_str!("../page/index.html")),
    ("/page/style.css", "text/css; charset=utf-8", include_str!("../page/style.css")),
    ("/page/icon.svg", "image/svg+xml", include_str!("../page/icon.svg")),
    ("/page/main.js", SCRIPT, include_str!("../page/main.js")),
    ("/page/api.js", SCRIPT, include_str!("../page/api.js")),
    ("/page/dom.js", SCRIPT, include_str!("../page/dom.js")),
    ("/page/record.js", SCRIPT, include_str!("../page/record.js")),
    ("/page/histogram.js", SCRIPT, include_str!("../page/histogram.js")),
    ("/page/search.js", SCRIPT, include_str!("../page/search.js")),
    ("/page/tail.js", SCRIPT, include_str!("../page/tail.js")),
    ("/page/node.js", SCRIPT, include_str!("../page/node.js")),
];

/// The files hold no secret. They take a login so that the browser asks for it once, at the start.
pub(crate) fn routes() -> Router<Arc<Parts>> {
    FILES.into_iter().fold(Router::new(), |router, (path, content_type, text)| {
        router
            .route(path, get(async move |_: Caller| ([(header::CONTENT_TYPE, content_type)], text)))
    })
}
