mod document;
mod real_text;
