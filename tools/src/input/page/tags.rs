//! What HTML's elements mean for the text in them.

/// How an element stands in the text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    /// It may lie within a word.
    Inline,
    /// It has no content and no end tag.
    Void,
    /// It has a line of its own, as does any unknown element.
    Block,
    /// A block that the next of its kind closes.
    Item,
    /// Its content is not for reading.
    Hidden,
    Title,
    Heading,
    /// The page's own content, as against that of the site.
    Main,
    /// A part of the page, whose header and footer are not the site's.
    Section,
    /// The site's header or footer, unless it is in a section.
    Margin,
}

pub(super) fn role(name: &[u8]) -> Role {
    match name {
        b"a" | b"span" | b"code" | b"em" | b"strong" | b"b" | b"i" | b"u" | b"s" | b"tt" | b"q"
        | b"abbr" | b"acronym" | b"bdi" | b"bdo" | b"big" | b"cite" | b"data" | b"del" | b"dfn"
        | b"font" | b"ins" | b"kbd" | b"mark" | b"nobr" | b"ruby" | b"samp" | b"small"
        | b"strike" | b"sub" | b"time" | b"var" | b"wbr" => Role::Inline,
        b"area" | b"base" | b"br" | b"col" | b"embed" | b"hr" | b"img" | b"input" | b"link"
        | b"meta" | b"param" | b"source" | b"track" => Role::Void,
        b"p" | b"li" | b"dt" | b"dd" | b"tr" | b"td" | b"th" => Role::Item,
        b"script" | b"style" | b"nav" | b"noscript" | b"template" | b"svg" | b"iframe"
        | b"select" | b"button" | b"rt" | b"rp" => Role::Hidden,
        b"title" => Role::Title,
        // The last three are the headlines of TREC's collections.
        [b'h', b'1'..=b'6'] | b"headline" | b"hl" | b"ti" => Role::Heading,
        b"main" => Role::Main,
        b"article" | b"section" => Role::Section,
        b"header" | b"footer" => Role::Margin,
        _ => Role::Block,
    }
}

/// The role that an attribute gives its element.
pub(super) fn role_by_attribute(name: &[u8], value: &[u8]) -> Option<Role> {
    match (name, value) {
        (b"role", b"main") => Some(Role::Main),
        (b"role", b"navigation" | b"search" | b"banner" | b"contentinfo")
        | (b"hidden", b"" | b"hidden" | b"true")
        | (b"aria-hidden", b"true")
        | (b"class", b"headerlink" | b"hash-link")
        | (b"class" | b"id", b"nav" | b"navbar" | b"navigation" | b"navheader" | b"navfooter")
        | (b"class" | b"id", b"breadcrumb" | b"breadcrumbs") => Some(Role::Hidden),
        _ => None,
    }
}

/// Whether the start of `next` closes an open item, whose end tag may be left out.
pub(super) fn closes(item: &[u8], next: &[u8]) -> bool {
    match item {
        b"p" => matches!(
            next,
            b"p" | b"div"
                | b"ul"
                | b"ol"
                | b"dl"
                | b"pre"
                | b"table"
                | b"section"
                | b"main"
                | [b'h', b'1'..=b'6']
        ),
        b"dt" | b"dd" => matches!(next, b"dt" | b"dd"),
        b"td" | b"th" => matches!(next, b"td" | b"th" | b"tr"),
        _ => item == next,
    }
}
