import { type ReactNode, useEffect, useState } from "react"
import type { AttachmentRef } from "../../../services/Message.js"
import { useResource } from "../state/requests.js"
import { Trouble } from "./parts.js"

/** Fetched with the token, which an `img` could not send. */
export const Picture = ({ image }: { readonly image: AttachmentRef }): ReactNode => {
  const { attachmentId: key, mediaType: type, name = "An attached image" } = image
  const { value: bytes, problem } = useResource((api) => api.attachments.read({ path: { key } }))
  const [url, setUrl] = useState<string>()
  useEffect(() => {
    if (bytes === undefined) return
    const made = URL.createObjectURL(new Blob([bytes.slice()], { type }))
    setUrl(made)
    return () => URL.revokeObjectURL(made)
  }, [bytes, type])
  if (url === undefined) return <Trouble problem={problem} />
  return (
    <a className="picture" href={url} target="_blank" rel="noreferrer">
      <img src={url} alt={name} />
    </a>
  )
}
