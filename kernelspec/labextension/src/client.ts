import type { ISessionContext } from '@jupyterlab/apputils';
import { KernelMessage, type Kernel } from '@jupyterlab/services';
import { UUID } from '@lumino/coreutils';
import { Signal } from '@lumino/signaling';

import type { CellOutputs, Responses, RequestFields, State } from './messages.js';

const KERNEL_NAME = 'go-testcell';

// A page cannot close its comm on reload. All pages share one id, so that comms do not leak.
const COMM_ID = 'testcell-jupyterlab';

export function isTestcellKernel(name: string): boolean {
  return name.startsWith(KERNEL_NAME);
}

interface Envelope {
  type?: string;
  request_id?: string;
  message?: string;
}

/**
 * Client of the testcell comm of a session's current kernel. It sends raw messages, because JupyterLab
 * provides comm objects only to the first connection of a kernel.
 */
export class Client {
  /** Emitted when the kernel changes, reconnects or disconnects, which invalidates the comm's state. */
  readonly reset = new Signal<this, void>(this);
  readonly stateReceived = new Signal<this, State>(this);
  readonly outputsReceived = new Signal<this, CellOutputs>(this);
  /** Emitted with each progress line of the fuzzer. */
  readonly fuzzProgressReceived = new Signal<this, string>(this);
  /** Emitted after an execute request of any client. */
  readonly executed = new Signal<this, void>(this);

  private commOpen = false;
  private readonly pendingFutures = new Set<Kernel.IShellFuture>();

  constructor(private readonly session: ISessionContext) {
    session.kernelChanged.connect(this.resetComm, this);
    session.connectionStatusChanged.connect(this.resetComm, this);
    session.iopubMessage.connect(this.onIOPubMessage, this);
  }

  get connected(): boolean {
    return this.kernel !== undefined;
  }

  async sendRequest<T extends keyof Responses>(type: T, fields: RequestFields): Promise<Responses[T]> {
    const kernel = this.requireKernel();
    const data = { ...fields, type, request_id: UUID.uuid4() };
    const wasOpen = this.commOpen;
    const envelope = { channel: 'shell', session: kernel.clientId, username: kernel.username } as const;
    const future = kernel.sendShellMessage(
      wasOpen
        ? KernelMessage.createMessage<KernelMessage.ICommMsgMsg<'shell'>>({
            ...envelope,
            msgType: 'comm_msg',
            content: { comm_id: COMM_ID, data }
          })
        : KernelMessage.createMessage<KernelMessage.ICommOpenMsg<'shell'>>({
            ...envelope,
            msgType: 'comm_open',
            content: { comm_id: COMM_ID, target_name: 'testcell', data }
          })
    );
    this.commOpen = true;
    this.pendingFutures.add(future);
    const response = await waitForResponse(future, data.request_id).finally(() => this.pendingFutures.delete(future));
    if (!response) {
      this.commOpen = false;
      if (wasOpen) {
        return this.sendRequest(type, fields); // another client has restarted the kernel
      }
      throw new Error(`the kernel did not respond to the ${type} request`);
    }
    if (response.type === 'error') {
      throw new Error(response.message);
    }
    return response as Responses[T];
  }

  /** Runs `code` outside any cell, and returns the text that it prints. */
  async executeCode(code: string): Promise<string> {
    const future = this.requireKernel().requestExecute({ code, store_history: false, stop_on_error: false });
    let text = '';
    future.onIOPub = message => {
      if (KernelMessage.isStreamMsg(message)) {
        text += message.content.text;
      }
    };
    const { content } = await future.done;
    if (content.status !== 'ok') {
      throw new Error(content.status === 'error' ? content.evalue : 'an earlier cell failed');
    }
    return text.trim();
  }

  private requireKernel(): Kernel.IKernelConnection {
    if (!this.kernel) {
      throw new Error('the Go kernel is not connected');
    }
    return this.kernel;
  }

  private get kernel(): Kernel.IKernelConnection | undefined {
    const kernel = this.session.session?.kernel;
    return kernel && isTestcellKernel(kernel.name) && kernel.connectionStatus === 'connected' ? kernel : undefined;
  }

  private resetComm(): void {
    this.commOpen = false;
    this.pendingFutures.forEach(future => future.dispose());
    this.reset.emit();
  }

  private onIOPubMessage(_: unknown, message: KernelMessage.IMessage): void {
    if (KernelMessage.isStatusMsg(message) && message.content.execution_state === 'starting') {
      this.resetComm();
    }
    const isIdle = KernelMessage.isStatusMsg(message) && message.content.execution_state === 'idle';
    if (isIdle && this.connected && 'msg_type' in message.parent_header && message.parent_header.msg_type === 'execute_request') {
      this.executed.emit();
    }
    const progress = KernelMessage.isStreamMsg(message) && /^fuzz: .*/m.exec(message.content.text);
    if (progress) {
      this.fuzzProgressReceived.emit(progress[0]);
    }
    const data = getCommData(message);
    if (data?.type === 'cell_outputs') {
      this.outputsReceived.emit(data as CellOutputs);
    }
    if (data?.type === 'notebook_test_state' && !data.request_id) {
      this.stateReceived.emit(data as State);
    }
  }
}

function getCommData(message: KernelMessage.IMessage): Envelope | undefined {
  return KernelMessage.isCommMsgMsg(message) && message.content.comm_id === COMM_ID ? message.content.data : undefined;
}

function waitForResponse(future: Kernel.IShellFuture, id: string): Promise<Envelope | undefined> {
  return new Promise((resolve, reject) => {
    future.onIOPub = message => {
      const data = getCommData(message);
      if (data?.request_id === id && data.type !== 'cell_test_status') {
        resolve(data);
      }
    };
    future.done.then(
      () => resolve(undefined),
      () => reject(new Error('the connection to the kernel was lost'))
    );
  });
}
