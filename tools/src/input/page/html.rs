//! The text of a web page, without its scripts and navigation.
//!
//! The tokenizer's events go straight into the text. No tree is built: a stack of the open
//! elements says where each piece of text belongs.

use std::convert::Infallible;

use html5gum::{Emitter, State, Tokenizer, naive_next_state};

use super::Page;
use super::tags::{self, Role};

/// How far down the stack an end tag looks for its element, which bounds the time for each tag.
const MAX_UNCLOSED: usize = 256;

pub(in crate::input) fn read(html: &str) -> Page {
    let mut reader = Reader::default();
    let Ok(()) = Tokenizer::new_with_emitter(html, &mut reader).finish();
    let [outside, main] = reader.parts;
    let first_heading = outside.headings.0.split(|&byte| byte == b'\n').next().unwrap_or_default();
    if reader.title.0.is_empty() && main.headings.0.is_empty() {
        reader.title.push(first_heading);
    }
    let Part { headings, body } = if main.body.0.is_empty() { outside } else { main };
    let [title, description, headings, body] =
        [reader.title, reader.description, headings, body].map(Text::finish);
    Page { title, description, headings, body }
}

/// Text with one space between words, and one line end between blocks.
#[derive(Default)]
struct Text(Vec<u8>);

impl Text {
    fn push(&mut self, piece: &[u8]) {
        let mut len = self.0.len();
        let mut is_after_space = self.0.last().is_none_or(|&last| last <= b' ');
        self.0.resize(len + piece.len(), 0);
        for &byte in piece {
            let is_space = byte <= b' ';
            self.0[len] = byte.max(b' ');
            len += usize::from(!(is_space & is_after_space));
            is_after_space = is_space;
        }
        self.0.truncate(len);
    }

    fn end_line(&mut self) {
        match self.0.last_mut() {
            None => {}
            Some(last @ ..=b' ') => *last = b'\n',
            Some(_) => self.0.push(b'\n'),
        }
    }

    fn finish(mut self) -> String {
        self.0.truncate(self.0.trim_ascii_end().len());
        String::from_utf8(self.0).expect("UTF-8 that is cut at ASCII characters is UTF-8")
    }
}

#[derive(Default)]
struct Part {
    headings: Text,
    body: Text,
}

/// What the open elements make of the text in them.
#[derive(Clone, Copy, Default)]
struct Context {
    is_hidden: bool,
    is_title: bool,
    is_heading: bool,
    is_main: bool,
    is_section: bool,
    is_margin: bool,
}

struct Element {
    /// Where its name starts in [`Reader::names`].
    name_start: usize,
    role: Role,
    outer: Context,
}

#[derive(Default)]
struct Tag {
    name: Vec<u8>,
    is_end: bool,
    is_self_closing: bool,
    role: Option<Role>,
    is_description: bool,
    /// Its attribute `alt` or `content`.
    text: Vec<u8>,
    attribute: Vec<u8>,
    value: Vec<u8>,
}

#[derive(Default)]
struct Reader {
    title: Text,
    description: Text,
    /// What is outside the main element, and what is inside.
    parts: [Part; 2],
    context: Context,
    open: Vec<Element>,
    names: Vec<u8>,
    tag: Tag,
    last_start_tag: Vec<u8>,
}

impl Reader {
    fn part(&mut self) -> &mut Part {
        &mut self.parts[usize::from(self.context.is_main)]
    }

    fn push_text(&mut self, piece: &[u8]) {
        match self.context {
            Context { is_hidden: true, .. } => {}
            Context { is_title: true, .. } => self.title.push(piece),
            Context { is_heading: true, .. } => {
                self.part().headings.push(piece);
                self.part().body.push(piece);
            }
            Context { is_margin: true, .. } => {}
            _ => self.part().body.push(piece),
        }
    }

    fn end_block(&mut self) {
        if !self.context.is_hidden {
            self.part().body.end_line();
            self.part().headings.push(b" ");
        }
    }

    fn start_tag(&mut self) {
        let role = tags::role(&self.tag.name);
        while let Some(top) = self.open.last()
            && top.role == Role::Item
            && tags::closes(&self.names[top.name_start..], &self.tag.name)
        {
            self.close(self.open.len() - 1);
        }
        if !matches!(role, Role::Inline | Role::Hidden) {
            self.end_block();
        }
        if role == Role::Void || self.tag.is_self_closing || self.tag.name == b"wbr" {
            return self.empty_element();
        }
        self.open.push(Element { name_start: self.names.len(), role, outer: self.context });
        self.names.extend_from_slice(&self.tag.name);
        let context = &mut self.context;
        // A script may hide the whole page until it has run.
        let is_page = matches!(&self.tag.name[..], b"html" | b"body" | b"main");
        match self.tag.role.filter(|&given| !is_page || given == Role::Main).unwrap_or(role) {
            Role::Hidden => context.is_hidden = true,
            Role::Title => context.is_title = true,
            Role::Heading => context.is_heading = true,
            Role::Main => {
                (context.is_main, context.is_section, context.is_margin) = (true, true, false)
            }
            Role::Section => (context.is_section, context.is_margin) = (true, false),
            Role::Margin => context.is_margin = !context.is_section,
            Role::Inline | Role::Void | Role::Block | Role::Item => {}
        }
    }

    fn empty_element(&mut self) {
        let text = std::mem::take(&mut self.tag.text);
        match &self.tag.name[..] {
            b"meta" if self.tag.is_description && self.description.0.is_empty() => {
                self.description.push(&text);
            }
            b"img" if !self.context.is_heading => {
                self.push_text(&text);
                self.end_block();
            }
            _ => {}
        }
    }

    fn end_tag(&mut self) {
        let mut end = self.names.len();
        let is_heading = tags::role(&self.tag.name) == Role::Heading;
        let depth = self.open.iter().rev().take(MAX_UNCLOSED).position(|element| {
            let name = &self.names[element.name_start..end];
            end = element.name_start;
            name == self.tag.name || (is_heading && element.role == Role::Heading)
        });
        match depth {
            Some(depth) => self.close(self.open.len() - 1 - depth),
            None if tags::role(&self.tag.name) != Role::Inline => self.end_block(),
            None => {}
        }
    }

    /// Closes the element at `index` of the stack, and all that are in it.
    fn close(&mut self, index: usize) {
        let Element { name_start, role, outer } = self.open[index];
        if !matches!(role, Role::Inline | Role::Hidden) {
            self.end_block();
        }
        if self.context.is_heading && !outer.is_heading {
            self.part().headings.end_line();
        }
        if self.context.is_title {
            self.title.end_line();
        }
        self.context = outer;
        self.open.truncate(index);
        self.names.truncate(name_start);
    }

    fn init_tag(&mut self, is_end: bool) {
        let tag = &mut self.tag;
        (tag.is_end, tag.is_self_closing, tag.is_description, tag.role) =
            (is_end, false, false, None);
        [&mut tag.name, &mut tag.text, &mut tag.attribute, &mut tag.value]
            .into_iter()
            .for_each(Vec::clear);
    }
}

impl Tag {
    fn end_attribute(&mut self) {
        match &self.attribute[..] {
            b"" => return,
            b"alt" | b"content" => std::mem::swap(&mut self.text, &mut self.value),
            b"name" => self.is_description = self.value.eq_ignore_ascii_case(b"description"),
            name => self.role = self.role.or(tags::role_by_attribute(name, &self.value)),
        }
        self.attribute.clear();
        self.value.clear();
    }
}

impl Emitter for &mut Reader {
    type Token = Infallible;

    fn emit_string(&mut self, piece: &[u8]) {
        self.push_text(piece);
    }

    fn init_start_tag(&mut self) {
        self.init_tag(false);
    }

    fn init_end_tag(&mut self) {
        self.init_tag(true);
    }

    fn push_tag_name(&mut self, piece: &[u8]) {
        self.tag.name.extend_from_slice(piece);
    }

    fn init_attribute(&mut self) {
        self.tag.end_attribute();
    }

    fn push_attribute_name(&mut self, piece: &[u8]) {
        self.tag.attribute.extend_from_slice(piece);
    }

    fn push_attribute_value(&mut self, piece: &[u8]) {
        self.tag.value.extend_from_slice(piece);
    }

    fn set_self_closing(&mut self) {
        self.tag.is_self_closing = true;
    }

    fn emit_current_tag(&mut self) -> Option<State> {
        if self.tag.is_end {
            self.end_tag();
            return None;
        }
        self.tag.end_attribute();
        self.start_tag();
        // XHTML has `<script/>`, which must not swallow the page.
        let state = naive_next_state(&self.tag.name).filter(|_| !self.tag.is_self_closing)?;
        self.last_start_tag.clone_from(&self.tag.name);
        Some(state)
    }

    fn current_is_appropriate_end_tag_token(&mut self) -> bool {
        self.tag.is_end && self.tag.name == self.last_start_tag
    }

    fn should_emit_errors(&mut self) -> bool {
        false
    }

    fn pop_token(&mut self) -> Option<Infallible> {
        None
    }

    // Comments, doctypes and processing instructions are no part of the text.
    fn set_last_start_tag(&mut self, _: Option<&[u8]>) {}
    fn emit_eof(&mut self) {}
    fn emit_error(&mut self, _: html5gum::Error) {}
    fn init_comment(&mut self) {}
    fn push_comment(&mut self, _: &[u8]) {}
    fn emit_current_comment(&mut self) {}
    fn init_doctype(&mut self) {}
    fn push_doctype_name(&mut self, _: &[u8]) {}
    fn set_force_quirks(&mut self) {}
    fn set_doctype_public_identifier(&mut self, _: &[u8]) {}
    fn set_doctype_system_identifier(&mut self, _: &[u8]) {}
    fn push_doctype_public_identifier(&mut self, _: &[u8]) {}
    fn push_doctype_system_identifier(&mut self, _: &[u8]) {}
    fn emit_current_doctype(&mut self) {}
    fn init_processing_instruction(&mut self) {}
    fn push_processing_instruction_target(&mut self, _: &[u8]) {}
    fn push_processing_instruction_data(&mut self, _: &[u8]) {}
    fn emit_current_processing_instruction(&mut self) {}
}
