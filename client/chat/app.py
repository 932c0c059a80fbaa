"""The Textual application: the main screen, the palette and the theme."""

from collections.abc import Iterator
from functools import partial

from textual.app import App, SystemCommand
from textual.driver import Driver
from textual.screen import Screen

from client.chat.commands import COMMANDS, Command
from client.chat.dialogs.help import key_name
from client.chat.paste import with_whole_pastes
from client.chat.screen import ChatScreen
from client.chat.session import Session
from client.chat.themes import remember_theme, remembered_theme


class ChatApp(App[None]):
    TITLE = "pcvae chat"
    CSS_PATH = "chat.tcss"

    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session = session
        self.theme = remembered_theme(self.available_themes) or self.theme

    def get_driver_class(self) -> type[Driver]:
        return with_whole_pastes(super().get_driver_class())

    def get_default_screen(self) -> ChatScreen:
        return ChatScreen(self.session)

    def on_mount(self) -> None:
        self.watch(self, "theme", remember_theme, init=False)

    def get_system_commands(self, screen: Screen) -> Iterator[SystemCommand]:
        if not isinstance(screen, ChatScreen):
            return
        for command in COMMANDS.values():
            if command.name not in ("palette", "cancel"):
                title = f"{command.name.title()}: {command.meaning}"
                how = f"{command.usage}  {key_name(command.key)}".replace("[", r"\[")
                yield SystemCommand(title, how, partial(_from_palette, screen, command))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "command_palette" or isinstance(self.screen, ChatScreen)


def _from_palette(screen: ChatScreen, command: Command) -> None:
    if command.needs_arguments:
        screen.composer.begin(f"/{command.name} ")
    else:
        screen.action_command(f"/{command.name}")
