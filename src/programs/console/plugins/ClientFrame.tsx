import { type ReactNode, useCallback, useEffect, useRef, useState } from "react"
import type { ClientHalf } from "../../../services/DynamicPlugin.js"
import type { SlotName } from "../frame/protocol.js"
import { useConnection } from "../state/connection.js"
import { useScheme } from "../state/theme.js"
import { Trouble } from "../ui/parts.js"
import { Bridge } from "./bridge.js"
import { guardFocus } from "./guardFocus.js"

interface ClientFrameProps {
  readonly sessionId: string
  readonly half: ClientHalf
  /** Without one, the frame is only there to prove that the code loads and renders. */
  readonly slot?: SlotName
}

/** Give it the run's id as its key: a frame holds one run for life. It takes no room while its slot is empty. */
export const ClientFrame = ({ sessionId, half, slot }: ClientFrameProps): ReactNode => {
  const connection = useConnection()
  const scheme = useScheme()
  const bridge = useRef<Bridge>(undefined)
  const [height, setHeight] = useState(0)
  const [failure, setFailure] = useState<string>()

  useEffect(() => bridge.current?.setScheme(scheme), [scheme])
  useEffect(() => bridge.current?.signal(half.signals), [half.signals])
  useEffect(() => () => bridge.current?.close(), [])

  const guard = useCallback(
    (frame: HTMLIFrameElement) =>
      guardFocus(frame, () =>
        bridge.current?.fail({ phase: "client-render", message: "It kept taking the keyboard's focus." })
      ),
    []
  )

  const loaded = ({ contentWindow }: HTMLIFrameElement): void => {
    if (bridge.current) return bridge.current.fail({ phase: "client-render", message: "It tried to leave its frame." })
    if (contentWindow === null) return
    bridge.current = new Bridge(contentWindow, {
      connection,
      sessionId,
      half,
      slot,
      onHeight: setHeight,
      onFailure: setFailure
    })
    bridge.current.setScheme(scheme)
    bridge.current.signal(half.signals)
  }

  if (failure !== undefined)
    return slot && <Trouble problem={{ message: `${half.name} failed, and the agent is told: ${failure}` }} />
  return (
    <figure className={height > 0 ? "client-half" : "client-half unused"}>
      <figcaption>Drawn by the plugin {half.name}, not by the console</figcaption>
      <iframe
        title={`${half.name} (plugin)`}
        src="frame"
        ref={guard}
        sandbox="allow-scripts allow-forms"
        style={{ height: Math.max(height, 1) }}
        tabIndex={height > 0 ? undefined : -1}
        onLoad={(event) => loaded(event.currentTarget)}
      />
    </figure>
  )
}
