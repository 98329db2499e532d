import { type MouseEvent, type ReactNode, useEffect, useRef, useState } from "react"
import { flushSync } from "react-dom"
import { ClosedRequests, useClosedRequests } from "./inbox/ClosedRequests.js"
import { InboxScreen } from "./inbox/InboxScreen.js"
import { useNotifications } from "./inbox/notifications.js"
import { DeliveriesScreen } from "./panels/DeliveriesScreen.js"
import { McpScreen } from "./panels/McpScreen.js"
import { PluginsScreen } from "./panels/PluginsScreen.js"
import { PendingHalves } from "./plugins/PendingHalves.js"
import { NewSession } from "./session/NewSession.js"
import { SessionScreen } from "./session/SessionScreen.js"
import { SessionList } from "./SessionList.js"
import { store, useRoute } from "./state/browser.js"
import { useServer } from "./state/connection.js"
import { useScheme } from "./state/theme.js"
import { Icon } from "./ui/Icon.js"
import { Badge, Contained } from "./ui/parts.js"

const screens = [
  { route: "", name: "New session", icon: "plus", Screen: NewSession },
  { route: "inbox", name: "Inbox", icon: "inbox", Screen: InboxScreen },
  { route: "deliveries", name: "Deliveries", icon: "bolt", Screen: DeliveriesScreen },
  { route: "plugins", name: "Plugins", icon: "plug", Screen: PluginsScreen },
  { route: "mcp", name: "MCP servers", icon: "server", Screen: McpScreen }
] as const

const forAdmins: ReadonlyArray<string> = ["deliveries", "mcp"]

export const Brand = (): ReactNode => (
  <span className="brand">
    <img src="icon.svg" alt="" /> Bridle
  </span>
)

/** By the second click of a double one, the button under the pointer may be another, or may act on something else. */
const dropSecondClick = (event: MouseEvent): void => {
  if (event.detail < 2 || !(event.target instanceof Element && event.target.closest("button"))) return
  event.preventDefault()
  event.stopPropagation()
}

export const Layout = ({ trouble }: { readonly trouble: string | undefined }): ReactNode => {
  const { host, overview } = useServer()
  const { waiting, mcpServers } = overview
  const offered = screens.filter(({ route }) => host.admin || !forAdmins.includes(route))
  const [route, rest] = useRoute()
  const sessionId = route === "sessions" ? rest : undefined
  const screen = sessionId ? undefined : (offered.find((each) => each.route === route) ?? screens[0])
  const [menuOpen, setMenuOpen] = useState(false)
  const other = useScheme() === "dark" ? "light" : "dark"
  const main = useRef<HTMLElement>(null)
  const menu = useRef<HTMLButtonElement>(null)
  const closed = useClosedRequests()
  const notifications = useNotifications(waiting)
  const failed = mcpServers.filter(({ state }) => state._tag === "Failed").length
  const counts: Readonly<Record<string, ReactNode>> = {
    inbox: waiting.length > 0 && <Badge tone="warn">{waiting.length}</Badge>,
    mcp: failed > 0 && <Badge tone="bad">{failed} failed</Badge>
  }

  useEffect(() => {
    document.title = waiting.length > 0 ? `(${waiting.length}) Bridle` : "Bridle"
  }, [waiting.length])

  /** On a phone the menu hides the content, which cannot take the focus until it is drawn. */
  const closeMenu = (next: HTMLElement | null): void => {
    flushSync(() => setMenuOpen(false))
    next?.focus()
  }

  return (
    <div
      className={menuOpen ? "shell menu-open" : "shell"}
      onKeyDown={({ key }) => key === "Escape" && menuOpen && closeMenu(menu.current)}
      onClickCapture={dropSecondClick}
    >
      <button className="skip" onClick={() => main.current?.focus()}>
        Skip to the content
      </button>
      <div className="top">
        <button
          ref={menu}
          className="quiet"
          aria-label="Menu"
          aria-expanded={menuOpen}
          onClick={() => setMenuOpen(!menuOpen)}
        >
          <Icon name={menuOpen ? "close" : "menu"} />
        </button>
        <Brand />
        <span className="spacer" />
        <a className="row" href="#/inbox" aria-label="Open the inbox" onClick={() => closeMenu(main.current)}>
          <Icon name="inbox" /> {counts["inbox"]}
        </a>
      </div>
      <aside
        className="side"
        onClick={({ target }) => target instanceof Element && target.closest("a") && closeMenu(main.current)}
      >
        <Brand />
        <nav aria-label="Screens">
          {offered.map((each) => (
            <a key={each.route} href={`#/${each.route}`} aria-current={each === screen ? "page" : undefined}>
              <Icon name={each.icon} />
              <span className="spacer">{each.name}</span>
              {counts[each.route]}
            </a>
          ))}
        </nav>
        <SessionList current={sessionId} />
        {notifications.refusal && (
          <p className="callout warn" role="alert">
            {notifications.refusal}
          </p>
        )}
        <div className="row side-foot">
          <button className="quiet" onClick={() => store("theme", other)}>
            <Icon name="contrast" /> {other === "dark" ? "Dark" : "Light"} theme
          </button>
          <span className="spacer" />
          <button
            className="quiet"
            aria-label="Desktop notifications"
            title="Desktop notifications"
            aria-pressed={notifications.on}
            onClick={notifications.toggle}
          >
            <Icon name="bell" />
          </button>
          <button className="quiet" aria-label="Sign out" title="Sign out" onClick={() => store("token", undefined)}>
            <Icon name="leave" />
          </button>
        </div>
      </aside>
      <main ref={main} tabIndex={-1}>
        {trouble && (
          <p className="banner" role="alert">
            {trouble}
          </p>
        )}
        <ClosedRequests closed={closed} />
        <Contained key={sessionId ?? screen?.route}>
          {sessionId ? <SessionScreen id={sessionId} /> : screen && <screen.Screen />}
        </Contained>
      </main>
      <p className="unseen" role="status">
        {waiting.length > 0 && `${waiting.length} waiting in the inbox`}
      </p>
      <PendingHalves />
    </div>
  )
}
