// Turns an image file into a data URL that the server reads, and that is small enough to send with each turn.

const SERVER_TYPES = ["image/png", "image/jpeg", "image/webp"];
const MAX_KEPT_BYTES = 2 * 2 ** 20;
/** The longer side of an image that is drawn again. By default, no model looks at more. */
const MAX_SIDE = 2560;

/** SVG is text, which any model can read. @param {File} file */
export const isImage = ({ type }) => type.startsWith("image/") && type !== "image/svg+xml";

/** @param {Blob} blob @returns {Promise<string>} */
const toDataUrl = (blob) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(/** @type {string} */ (reader.result));
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(blob);
  });

/** On white, as the server would put it. @param {ImageBitmap} bitmap */
function asJpeg(bitmap) {
  const scale = Math.min(1, MAX_SIDE / Math.max(bitmap.width, bitmap.height));
  const [width, height] = [bitmap.width, bitmap.height].map((side) => Math.max(1, Math.round(side * scale)));
  const canvas = new OffscreenCanvas(width, height);
  const context = /** @type {OffscreenCanvasRenderingContext2D} */ (canvas.getContext("2d"));
  context.fillStyle = "white";
  context.fillRect(0, 0, width, height);
  context.imageSmoothingQuality = "high";
  context.drawImage(bitmap, 0, 0, width, height);
  return canvas.convertToBlob({ type: "image/jpeg", quality: 0.92 });
}

/**
 * A small file in one of the server's formats stays as it is. The browser draws any other again, upright.
 * @param {File} file
 */
export async function readImage(file) {
  const bitmap = await createImageBitmap(file).catch(() => {
    throw new Error("This browser cannot read it as an image; convert it to PNG, JPEG or WebP.");
  });
  try {
    const isKept = SERVER_TYPES.includes(file.type) && file.size <= MAX_KEPT_BYTES;
    return await toDataUrl(isKept ? file : await asJpeg(bitmap));
  } finally {
    bitmap.close();
  }
}
