// Text from models, tools and webhooks. None of it becomes markup, or makes a request.
import { memo, type ReactNode } from "react"
import ReactMarkdown, { type Components } from "react-markdown"
import remarkGfm from "remark-gfm"
import { printable } from "../../../layers/shared/text/printable.js"

/** Marks that hide or reorder text are spelt out, so what is read is what runs. */
export const Code = ({ text }: { readonly text: string }): ReactNode => (
  <pre className="code" tabIndex={0}>
    {printable(text)}
  </pre>
)

export const Json = ({ value }: { readonly value: unknown }): ReactNode => (
  <Code text={JSON.stringify(value, null, 2)} />
)

const lineKinds: Readonly<Record<string, string>> = { "+": "added", "-": "removed", "@": "hunk" }

/** A unified diff, without the two lines that name its file. */
export const Diff = memo(({ text }: { readonly text: string }): ReactNode => (
  <pre className="code diff" tabIndex={0}>
    {printable(text)
      .replace(/^(?:=+\n)?--- .*\n\+\+\+ .*\n/, "")
      .replace(/\n$/, "")
      .split("\n")
      .map((line, index) => (
        <span key={index} className={lineKinds[line.charAt(0)]}>
          {line || " "}
        </span>
      ))}
  </pre>
))

const Link = ({ href, children }: { readonly href: unknown; readonly children: ReactNode }): ReactNode =>
  typeof href === "string" && /^(https?:\/\/|mailto:)/i.test(href) ? (
    <a href={href} title={href} target="_blank" rel="noreferrer">
      {children}
    </a>
  ) : (
    children
  )

const components: Components = {
  a: ({ href, children }) => <Link href={href}>{children}</Link>,
  img: ({ src, alt }) => <Link href={src}>[image{alt && `: ${alt}`}]</Link>,
  pre: ({ children }) => (
    <pre className="code" tabIndex={0}>
      {children}
    </pre>
  )
}

const plugins = [remarkGfm]

/** Parsing is quadratic for some texts, so a longer one is shown as it is. */
const maxMarkdownLength = 50_000

export const Markdown = memo(({ text }: { readonly text: string }): ReactNode =>
  text.length > maxMarkdownLength ? (
    <p className="plain-text">{text}</p>
  ) : (
    <div className="markdown">
      <ReactMarkdown remarkPlugins={plugins} components={components}>
        {text}
      </ReactMarkdown>
    </div>
  )
)
