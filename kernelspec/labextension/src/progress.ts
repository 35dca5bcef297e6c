import { Notification, type ISessionContext } from '@jupyterlab/apputils';
import { KernelMessage } from '@jupyterlab/services';

// The kernel sends build progress under this display id once a cell has other output. Empty data ends it.
const PROGRESS_DISPLAY_ID = 'gotestcell-progress';

/** Shows the build progress of the kernel of `session` as a notification, which the notebook does not save. */
export function connectProgressNotification(session: ISessionContext): void {
  let notificationId = '';
  const showProgress = (message: string) => {
    if (notificationId && message) {
      Notification.update({ id: notificationId, message });
    } else if (message) {
      notificationId = Notification.emit(message, 'in-progress', { autoClose: false });
    } else if (notificationId) {
      Notification.dismiss(notificationId);
      notificationId = '';
    }
  };
  session.iopubMessage.connect((_, message) => {
    if (KernelMessage.isUpdateDisplayDataMsg(message) && message.content.transient.display_id === PROGRESS_DISPLAY_ID) {
      const text = message.content.data['text/plain'];
      showProgress(typeof text === 'string' ? text : '');
    }
  });
  session.statusChanged.connect((_, status) => status !== 'busy' && showProgress('')); // the kernel may have died
  session.disposed.connect(() => showProgress(''));
}
