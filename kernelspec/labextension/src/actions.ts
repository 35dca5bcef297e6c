import { Notification } from '@jupyterlab/apputils';
import type { ICellModel } from '@jupyterlab/cells';

import type { Client } from './client.js';
import { getErrorMessage, type Diagnostic } from './messages.js';

const NOTIFICATION_MS = 10_000;

export function notifyError(action: string, error: unknown): void {
  Notification.error(`${action}: ${getErrorMessage(error)}`, { autoClose: NOTIFICATION_MS });
}

/** Does nothing if `cell` is edited before the kernel replies. */
export async function formatCell(client: Client, cell: ICellModel): Promise<void> {
  const original = cell.sharedModel.getSource();
  try {
    const { source } = await client.sendRequest('source_format', { source: original });
    if (source !== original && !cell.isDisposed && cell.sharedModel.getSource() === original) {
      cell.sharedModel.setSource(source);
    }
  } catch (error) {
    notifyError('Format Cell', error);
  }
}

/** Resolves to no diagnostics if the kernel cannot check `source`. */
export async function checkSource(client: Client, source: string): Promise<Diagnostic[]> {
  const response = await client.sendRequest('source_check', { source }).catch(() => undefined);
  return response?.diagnostics ?? [];
}

export async function undoExecution(client: Client): Promise<void> {
  try {
    Notification.info(await client.executeCode('%undo'), { autoClose: NOTIFICATION_MS });
  } catch (error) {
    notifyError('%undo', error);
  }
}
