//! Turning a page into Markdown or plain text.

use std::rc::Rc;

use htmd::HtmlToMarkdown;
use html5ever::tendril::TendrilSink;
use markup5ever_rcdom::{Node, NodeData, RcDom};
use tokio_util::sync::CancellationToken;

/// Conversion recurses, and parsing slows down with the square of the depth.
const MAX_DEPTH: usize = 200;
const PIECE_BYTES: usize = 8 * 1024;
const UNSEEN: &[&str] = &["script", "style", "noscript", "template", "svg", "iframe"];
const BLOCKS: &[&str] = &[
    "article",
    "blockquote",
    "br",
    "dd",
    "div",
    "dt",
    "h1",
    "h2",
    "h3",
    "h4",
    "h5",
    "h6",
    "li",
    "p",
    "pre",
    "section",
    "title",
    "tr",
];

/// A parsed page that is shallow enough to convert.
pub(crate) struct Page(Rc<Node>);

impl Page {
    pub fn parse(mut html: &str, cancel: &CancellationToken) -> Result<Self, String> {
        let too_deep = || format!("its elements nest more than {MAX_DEPTH} deep; ask for the format html");
        let dom = RcDom::default();
        let document = dom.document.clone();
        let mut parser = html5ever::parse_document(dom, Default::default());
        while !html.is_empty() && !cancel.is_cancelled() {
            let (piece, rest) = html.split_at(html.floor_char_boundary(PIECE_BYTES));
            parser.process(piece.into());
            html = rest;
            let mut newest =
                std::iter::successors(Some(document.clone()), |node| node.children.borrow().last().cloned());
            if newest.nth(MAX_DEPTH).is_some() {
                return Err(too_deep());
            }
        }
        parser.finish();
        if fits(&document, MAX_DEPTH) { Ok(Self(document)) } else { Err(too_deep()) }
    }

    pub fn markdown(&self) -> String {
        HtmlToMarkdown::builder().skip_tags(UNSEEN.to_vec()).build().tree_to_markdown(&self.0)
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        gather(&self.0, &mut text);
        Vec::from_iter(text.lines().map(str::trim_end).filter(|line| !line.is_empty())).join("\n")
    }
}

fn fits(node: &Node, depth: usize) -> bool {
    depth > 0 && node.children.borrow().iter().all(|child| fits(child, depth - 1))
}

fn gather(node: &Node, text: &mut String) {
    let tag = match &node.data {
        NodeData::Text { contents } => return text.push_str(&contents.borrow()),
        NodeData::Element { name, .. } => &*name.local,
        _ => "",
    };
    if UNSEEN.contains(&tag) {
        return;
    }
    let edge = if BLOCKS.contains(&tag) { "\n" } else { "" };
    text.push_str(edge);
    node.children.borrow().iter().for_each(|child| gather(child, text));
    text.push_str(if matches!(tag, "td" | "th") { "\t" } else { edge });
}
