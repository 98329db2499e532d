// The parts of pi-tui that the chat uses. Its own screen is not among them, since that erases the scrollback.
export { Editor as TextArea } from "@earendil-works/pi-tui/dist/components/editor.js"
export { Markdown, type MarkdownTheme } from "@earendil-works/pi-tui/dist/components/markdown.js"
export { SelectList, type SelectListTheme } from "@earendil-works/pi-tui/dist/components/select-list.js"
export { type KeyId, matchesKey } from "@earendil-works/pi-tui/dist/keys.js"
export { StdinBuffer } from "@earendil-works/pi-tui/dist/stdin-buffer.js"
export { setCapabilities } from "@earendil-works/pi-tui/dist/terminal-image.js"
export { CURSOR_MARKER, type TUI } from "@earendil-works/pi-tui/dist/tui.js"
export { getSegmenter, truncateToWidth, visibleWidth, wrapTextWithAnsi } from "@earendil-works/pi-tui/dist/utils.js"
